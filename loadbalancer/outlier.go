package loadbalancer

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	siblingSample = 16
	// failureMemory is how long a sibling's errors excuse an endpoint's own. Rates
	// fade only with calls, which a sibling in another zone or tier may not get.
	failureMemory = 10 * time.Second
	// byChance is the odds under which a run of errors is not bad luck.
	byChance = 1e-6
)

// siblings yields a sample of the service's other endpoints.
func (e *Endpoint) siblings(yield func(*Endpoint) bool) {
	endpoints := e.peer.view.Load().endpoints
	start := int(rand.Int32() / 2)
	for i := range min(len(endpoints), siblingSample) {
		if sibling := endpoints[(start+i)%len(endpoints)]; sibling != e && !yield(sibling) {
			return
		}
	}
}

// siblingsFailRate is the mean of those that have answered calls. With none, it is full.
func (e *Endpoint) siblingsFailRate() uint32 {
	var sum, count uint32
	for sibling := range e.siblings {
		if sibling.Latency() > 0 || sibling.failRate.Load() > 0 {
			sum += sibling.failRate.Load()
			count++
		}
	}
	if count == 0 {
		return fullRate
	}
	return sum / count
}

// failsLikeItsSiblings reports whether a run of errors could as well have hit the
// best healthy sibling. Then the cause is a bad URL or an overload, and to eject
// the endpoint would only pile its calls on the others.
func (e *Endpoint) failsLikeItsSiblings(inRow int) bool {
	best := math.Inf(1)
	for sibling := range e.siblings {
		if sibling.State() != Healthy {
			continue
		}
		if !sibling.failedLately() {
			return false
		}
		best = min(best, float64(sibling.failRate.Load())/fullRate)
	}
	own := float64(e.failRate.Load()) / fullRate
	return best <= 1 && (best >= own/2 || math.Pow(best, float64(inRow)) >= byChance)
}

func (e *Endpoint) failedLately() bool {
	return e.failRate.Load() > 0 && e.peer.balancer.now()-time.Duration(e.failedAt.Load()) < failureMemory
}

// keepsFailing reports whether the endpoint has as many errors in a row as would eject one that failed alone.
func (e *Endpoint) keepsFailing() bool {
	limit := e.peer.policy.failures
	return limit > 0 && int(e.failures.Load()) >= limit && e.failedLately()
}
