package gossip

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var scaleSizes = flag.String("scale", "12", "cluster sizes for TestScale to measure, such as 50,100,250,500")

// TestScale prints idle traffic and convergence by size, in simulated time. It is a
// benchmark in the form of a test, as only a test can run on the clock of synctest.
// By default it only shows that the measurement runs.
func TestScale(t *testing.T) {
	for text := range strings.SplitSeq(*scaleSizes, ",") {
		size, err := strconv.Atoi(text)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(text, func(t *testing.T) { simulate(t, func(s *sim) { measure(s, size) }) })
	}
}

func measure(s *sim, size int) {
	const idle, changes = 10 * time.Second, 11
	members := s.form(size)
	s.within(5*time.Minute, "the news of joining runs out", func() bool {
		return !slices.ContainsFunc(members, func(p *process) bool { return p.node.news.NumQueued() > 0 })
	})
	time.Sleep(idle)

	sent := func() (total int64) {
		for _, p := range members {
			total += p.host.Sent()
		}
		return total
	}
	before := sent()
	time.Sleep(idle)
	perMember := float64(sent()-before) / idle.Seconds() / float64(size)

	var took []time.Duration
	for i := range changes {
		owner := members[i*size/changes]
		s.must(owner.Register(s.Context(), owner.sized(i, 0)))
		took = append(took, s.agree(time.Minute, members...))
	}
	slices.Sort(took)
	members[size-1].kill()
	s.Logf("%d members: idle %.0f B/s sent by each; a change reaches all in %s (median), %s (worst); a killed member is gone in %s",
		size, perMember, took[changes/2], took[changes-1], s.agree(time.Minute, members[:size-1]...))
}
