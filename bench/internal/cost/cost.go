// Package cost measures what balancing costs a caller, in one process with no registry server.
package cost

import (
	"testing"
	"time"
)

// sample is the length of one timed run. It spans several collections of garbage.
const sample = 60 * time.Millisecond

// Tables are the section's tables, by name, in order.
var Tables = []testing.InternalTest{
	{Name: "pick", F: picks},
	{Name: "pick-20ms", F: slowPicks},
	{Name: "pick-routed", F: routedPicks},
	{Name: "change", F: change},
	{Name: "request", F: request},
	{Name: "heap", F: heap},
	{Name: "throughput", F: throughput},
}
