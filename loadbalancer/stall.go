package loadbalancer

import (
	"sync/atomic"
	"time"
)

// A stall is timed from this backlog, and counts once this many more calls wait.
const (
	stallBacklog = 5
	stallGrowth  = 4
)

// stall is the point since which an endpoint with a backlog has answered nothing.
type stall struct {
	answers atomic.Uint32
	backlog atomic.Int32
	since   atomic.Int64
}

// isStalled reports whether calls pile up on the endpoint while its answers are overdue.
// It stands for "busy" where an endpoint takes all calls, and so has no rival's load to go by.
func (e *Endpoint) isStalled() bool {
	backlog, s := int32(e.backlog()), &e.stall
	if backlog < stallBacklog || e.Latency() == 0 {
		return false
	}
	if answers := e.answers(); answers != s.answers.Load() {
		s.since.Store(int64(e.peer.balancer.now()))
		s.backlog.Store(backlog)
		s.answers.Store(answers)
		return false
	}
	return backlog >= s.backlog.Load()+stallGrowth &&
		e.peer.balancer.now()-time.Duration(s.since.Load()) > 2*e.Latency()+slowMargin
}
