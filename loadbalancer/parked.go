package loadbalancer

import "time"

const (
	// A call that has waited this long is parked: it is taken for a long poll, and is no backlog.
	parkAfter = time.Second
	// maxParkAfter is how far that time grows while an endpoint answers nothing at
	// all. Each parking lets a few more calls through, and it may be stuck.
	maxParkAfter = 16 * time.Second
)

// parking is the watchdog's count of the calls that outlast a spell of time. It
// follows from the endpoint's counts, so that no call has to be tracked.
type parking struct {
	age, patience time.Duration
	backlog       int    // when the spell began
	answers       uint32 // likewise
}

func (p *parking) tick(e *Endpoint) {
	if most := int32(max(0, e.waiting()-int(e.untimed.Load()))); e.parked.Load() > most {
		e.parked.Store(most)
	}
	answers := e.answers()
	answered := int((answers - p.answers) >> (2*countBits - 32))
	if answered > 0 {
		p.patience = parkAfter
	}
	if p.age += watchdogTick; p.backlog > 0 && p.age < p.patience {
		return
	}
	if lasted := min(p.backlog-answered, e.backlog()); lasted > 0 {
		e.parked.Add(int32(lasted))
		if answered == 0 {
			p.patience = min(2*p.patience, maxParkAfter)
		}
	}
	*p = parking{patience: max(p.patience, parkAfter), backlog: e.backlog(), answers: answers}
}

// unpark notes the end of a call that may have been parked.
func (e *Endpoint) unpark() {
	for parked := e.parked.Load(); parked > 0 && !e.parked.CompareAndSwap(parked, parked-1); {
		parked = e.parked.Load()
	}
}
