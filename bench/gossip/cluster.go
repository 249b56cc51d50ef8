//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// patience bounds each wait for a cluster to agree.
const patience = 90 * time.Second

// cluster is the members of one trial, each on a cable to a bridge in this process's namespace.
type cluster struct {
	trial
	members []*member // those that should be in every view, the seed first
	started int
}

type member struct {
	host    string
	process *exec.Cmd
	input   io.Writer

	mu    sync.Mutex
	heard map[string][]sighting // by host, in order
}

type sighting struct {
	at    time.Time
	value int
}

func hostNumbered(number int) string { return fmt.Sprintf("192.0.2.%d", number) }

func feed(input string, command ...string) error {
	tool := exec.Command(command[0], command[1:]...)
	tool.Stdin = strings.NewReader(input)
	if output, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command[0], err, output)
	}
	return nil
}

func newCluster(t trial) (*cluster, error) {
	devices, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagUp != 0 }) {
		return nil, errors.Join(errors.New("a trial runs only in a new network namespace"), err)
	}
	if err := feed("link add switch type bridge\nlink set switch up\n", "ip", "-batch", "-"); err != nil {
		return nil, err
	}
	c := &cluster{trial: t}
	for len(c.members) < t.Size {
		if err := c.add(); err != nil {
			return nil, err
		}
	}
	return c, c.settle()
}

// add starts a member on a new host, and waits until it has joined.
func (c *cluster) add() error {
	c.started++
	m := &member{host: hostNumbered(c.started), heard: map[string][]sighting{}}
	m.process = inNewNamespace(context.Background(), roleMember, c.Implementation, m.host)
	m.input, _ = m.process.StdinPipe() // If the pipes fail, so does Start.
	output, _ := m.process.StdoutPipe()
	if err := m.process.Start(); err != nil {
		return err
	}
	go m.listen(output)
	pid := fmt.Sprint(m.process.Process.Pid)
	cable := fmt.Sprintf("link add port%[1]d type veth peer name eth0 netns %[2]s\nlink set port%[1]d master switch up\n", c.started, pid)
	address := fmt.Sprintf("link set lo up\naddress add %s/24 dev eth0\nlink set eth0 up\n", m.host)
	if err := errors.Join(feed(cable, "ip", "-batch", "-"), feed(address, "nsenter", "-n", "-t", pid, "ip", "-batch", "-")); err != nil {
		return err
	}
	fmt.Fprintln(m.input)
	c.members = append(c.members, m)
	if !await(patience, func() bool { return m.latest(hostNumbered(1)).value != gone }) {
		return fmt.Errorf("%s did not join", m.host)
	}
	return nil
}

func (m *member) listen(output io.Reader) {
	for lines := bufio.NewReader(output); ; {
		var at int64
		var host string
		var value int
		if _, err := fmt.Fscanln(lines, &at, &host, &value); err != nil {
			return
		}
		m.mu.Lock()
		m.heard[host] = append(m.heard[host], sighting{time.Unix(0, at), value})
		m.mu.Unlock()
	}
}

func (m *member) sightings(host string) []sighting {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.heard[host]
}

func (m *member) latest(host string) sighting {
	if all := m.sightings(host); len(all) > 0 {
		return all[len(all)-1]
	}
	return sighting{value: gone}
}

// await polls. The figures come from the members' own timestamps, not from its pace.
func await(limit time.Duration, holds func() bool) bool {
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > limit {
			return false
		}
	}
	return true
}

// awaitViews waits until all members have the subjects in view, or all out of it,
// and returns when that came about.
func (c *cluster) awaitViews(subjects []*member, inView bool) (last time.Time, ok bool) {
	ok = await(patience, func() bool {
		for _, m := range c.members {
			for _, subject := range subjects {
				seen := m.latest(subject.host)
				if (seen.value != gone) != inView {
					return false
				}
				if seen.at.After(last) {
					last = seen.at
				}
			}
		}
		return true
	})
	return last, ok
}

// settle waits for one view, and for its gossip to die down.
func (c *cluster) settle() error {
	if _, ok := c.awaitViews(c.members, true); !ok {
		return errors.New("the members never had one view")
	}
	time.Sleep(2*time.Second + rand.N(time.Second)) // at random, so as not to keep step with probes
	return nil
}

// deathsSince counts how often a member dropped another from its view.
func (c *cluster) deathsSince(began time.Time) (count int) {
	for _, m := range c.members {
		for _, subject := range c.members {
			for _, seen := range m.sightings(subject.host) {
				if seen.value == gone && seen.at.After(began) {
					count++
				}
			}
		}
	}
	return count
}

// filter replaces the bridge's rules, in one step.
func filter(rules ...string) error {
	return feed("table bridge faults\ndelete table bridge faults\n"+
		"table bridge faults {\nchain forward {\ntype filter hook forward priority 0\n"+strings.Join(rules, "\n")+"\n}\n}\n", "nft", "-f", "-")
}

// split drops every frame, ARP included, between the given members and the rest.
func split(side ...*member) error {
	var ports []string
	for _, m := range side {
		ports = append(ports, "port"+m.host[strings.LastIndex(m.host, ".")+1:])
	}
	set := "{" + strings.Join(ports, ",") + "}"
	return filter("iifname "+set+" oifname != "+set+" drop", "iifname != "+set+" oifname "+set+" drop")
}
