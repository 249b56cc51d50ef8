//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// samples are seconds, or one count.
type samples []float64

// never stands for a wait that ran out of patience.
const never = math.MaxFloat32

func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

// row is one line of the table, at any size.
type row struct {
	name   string
	title  func(short bool) string
	long   bool
	run    func(*cluster) (samples, error)
	show   func(samples) string
	target string
	judge  func(ours, theirs samples) string
}

// effort is how much of each thing a run does.
type effort struct {
	failures, changes, pauses int
	loss, partition           time.Duration
}

func effortOf(short bool) effort {
	if short {
		return effort{2, 50, 5, 30 * time.Second, 45 * time.Second}
	}
	return effort{9, 300, 30, 5 * time.Minute, 2 * time.Minute}
}

func rowNamed(name string) (row, error) {
	signal := func(s syscall.Signal) func(*member) error {
		return func(m *member) error { return m.process.Process.Signal(s) }
	}
	switch name {
	case "kill":
		return failureRow(name, "killed", 5, signal(syscall.SIGKILL)), nil
	case "freeze":
		return failureRow(name, "frozen", 2, signal(syscall.SIGSTOP)), nil
	case "cut":
		return failureRow(name, "cut-off", 2, func(m *member) error { return split(m) }), nil
	case "change":
		return row{
			name: name, run: changes, target: "p99 under 1 s",
			title: func(bool) string { return "a change reaches every member: median (p99)" },
			show:  func(s samples) string { return seconds(s.quantile(0.5)) + " (" + seconds(s.quantile(0.99)) + ")" },
			judge: func(ours, _ samples) string { return verdict(ours.quantile(0.99) < 1) },
		}, nil
	case "loss":
		return survivalRow(name, true, loss, func(e effort) string { return fmt.Sprintf("10%% packet loss for %.0f s", e.loss.Seconds()) }), nil
	case "pause":
		return survivalRow(name, false, pauses, func(e effort) string { return fmt.Sprintf("%d pauses of 500 ms", e.pauses) }), nil
	case "partition":
		return row{
			name: name, long: true, run: partition, target: "within 10 s",
			title: func(short bool) string {
				return fmt.Sprintf("one view after a partition of %.0f s", effortOf(short).partition.Seconds())
			},
			show:  func(s samples) string { return seconds(s[0]) },
			judge: func(ours, _ samples) string { return verdict(ours[0] <= 10) },
		}, nil
	}
	return row{}, fmt.Errorf("there is no row %q: -h lists them", name)
}

func seconds(s float64) string {
	if s == never {
		return fmt.Sprintf("not in %.0f s", patience.Seconds())
	}
	return fmt.Sprintf("%.2f s", s)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func elapsed(began, ended time.Time, ok bool) float64 {
	if !ok {
		return never
	}
	return ended.Sub(began).Seconds()
}

func failureRow(name, adjective string, factor float64, inflict func(*member) error) row {
	return row{
		name: name, target: fmt.Sprintf("%.0fx sooner", factor),
		title: func(bool) string { return "a " + adjective + " member is gone from every view: median (worst)" },
		run:   func(c *cluster) (samples, error) { return failures(c, inflict) },
		show:  func(s samples) string { return seconds(s.quantile(0.5)) + " (" + seconds(s.quantile(1)) + ")" },
		judge: func(ours, theirs samples) string {
			ratio := theirs.quantile(0.5) / ours.quantile(0.5)
			return fmt.Sprintf("%.1fx, %s", ratio, verdict(ratio >= factor))
		},
	}
}

func survivalRow(name string, long bool, trouble func(*cluster) error, describe func(effort) string) row {
	return row{
		name: name, long: long, target: "none",
		title: func(short bool) string { return "live members declared dead in " + describe(effortOf(short)) },
		run: func(c *cluster) (samples, error) {
			began := time.Now()
			err := trouble(c)
			time.Sleep(10 * time.Second) // for verdicts that are still to come
			return samples{float64(c.deathsSince(began))}, err
		},
		show:  func(s samples) string { return fmt.Sprint(s[0]) },
		judge: func(ours, _ samples) string { return verdict(ours[0] == 0) },
	}
}

// failures fails a random member other than the seed, and replaces it, again and again.
func failures(c *cluster, inflict func(*member) error) (result samples, err error) {
	for range effortOf(c.Short).failures {
		at := 1 + rand.IntN(len(c.members)-1)
		victim := c.members[at]
		c.members = slices.Delete(c.members, at, at+1)
		began := time.Now()
		if err := inflict(victim); err != nil {
			return nil, err
		}
		ended, ok := c.awaitViews([]*member{victim}, false)
		result = append(result, elapsed(began, ended, ok))

		_, _ = victim.process.Process.Kill(), victim.process.Wait() // It ends by a signal either way.
		if err := errors.Join(c.add(), c.settle()); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// changes has the members publish in turn, ten times a second.
func changes(c *cluster) (result samples, err error) {
	began := make([]time.Time, effortOf(c.Short).changes)
	for i := range began {
		began[i] = time.Now()
		fmt.Fprintln(c.members[i%len(c.members)].input, i+1)
		time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond))
	}
	for i := range began {
		var ended time.Time
		ok := await(patience, func() bool {
			for _, m := range c.members {
				all := m.sightings(c.members[i%len(c.members)].host)
				at := slices.IndexFunc(all, func(seen sighting) bool { return seen.value > i })
				if at < 0 {
					return false
				}
				if all[at].at.After(ended) {
					ended = all[at].at
				}
			}
			return true
		})
		result = append(result, elapsed(began[i], ended, ok))
	}
	return result, nil
}

// loss drops a tenth of all frames, of TCP and ARP as well as UDP.
func loss(c *cluster) error {
	if err := filter("numgen random mod 10 == 0 counter drop"); err != nil {
		return err
	}
	time.Sleep(effortOf(c.Short).loss)
	rules, err := exec.Command("nft", "list", "table", "bridge", "faults").Output()
	if err != nil || strings.Contains(string(rules), "packets 0 ") {
		return errors.Join(errors.New("the bridge dropped nothing"), err)
	}
	return filter()
}

func pauses(c *cluster) error {
	for range effortOf(c.Short).pauses {
		process := c.members[rand.IntN(len(c.members))].process.Process
		err := process.Signal(syscall.SIGSTOP)
		time.Sleep(500 * time.Millisecond)
		if err := errors.Join(err, process.Signal(syscall.SIGCONT)); err != nil {
			return err
		}
		time.Sleep(rand.N(time.Second))
	}
	return nil
}

func partition(c *cluster) (samples, error) {
	cutAt := time.Now()
	if err := split(c.members[:len(c.members)/2]...); err != nil {
		return nil, err
	}
	time.Sleep(effortOf(c.Short).partition)
	if c.deathsSince(cutAt) == 0 {
		return nil, errors.New("nobody noticed the partition")
	}
	began := time.Now()
	err := filter()
	ended, ok := c.awaitViews(c.members, true)
	return samples{elapsed(began, ended, ok)}, err
}
