package autoregister

import "github.com/rollcall/rollcall/registration"

// EventKind is a step in an instance's life. Its text is its name.
type EventKind string

// The steps, in order. They repeat when the instance stops being ready and recovers,
// but not when a lost record is repaired. After a refusal, further tries are silent
// until one succeeds, which is a second AfterRegister.
const (
	BeforeRegister   EventKind = "BeforeRegister"
	AfterRegister    EventKind = "AfterRegister"
	BeforeDeregister EventKind = "BeforeDeregister"
	AfterDeregister  EventKind = "AfterDeregister"
)

// Event tells a listener of a step.
type Event struct {
	Kind EventKind
	// Instance is the listener's own copy.
	Instance registration.Instance
	// Err is why the step failed, on an After event.
	Err error
}

func (a *AutoServiceRegistration) emit(kind EventKind, instance registration.Instance, err error) {
	a.mu.Lock()
	listeners := a.listeners
	a.mu.Unlock()
	for _, listener := range listeners {
		listener(Event{Kind: kind, Instance: instance.Clone(), Err: err})
	}
}
