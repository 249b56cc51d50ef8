package loadbalancer

import "sync/atomic"

// The budget counts in thousandths of a retry.
const (
	oneRetry      = 1000
	initialBudget = 10 * oneRetry
	maxBudget     = 100 * oneRetry
)

// budget bounds a service's retries to a share of its calls.
type budget struct {
	perCall int64
	saved   atomic.Int64
}

func (b *budget) start(retriesPerCall float64) {
	b.perCall = int64(retriesPerCall * oneRetry)
	if b.perCall > 0 {
		b.saved.Store(initialBudget)
	}
}

func (b *budget) earn() {
	if b.saved.Load() < maxBudget {
		b.saved.Add(b.perCall)
	}
}

func (b *budget) spend() bool {
	if b.saved.Add(-oneRetry) >= 0 {
		return true
	}
	b.saved.Add(oneRetry)
	return false
}

// borrow spends even what has not been earned, which later retries then go without.
func (b *budget) borrow() {
	if b.saved.Load() > -maxBudget {
		b.saved.Add(-oneRetry)
	}
}
