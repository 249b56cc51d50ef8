// Package drills puts Rollcall and its peers through the same failures, with real processes.
package drills

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/zeromicro/go-zero/core/proc"
	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/subject"
)

// Tables are the section's tables, by name, in order.
var Tables = []testing.InternalTest{
	{Name: "failures-500", F: func(t *testing.T) { failures(t, lowRate) }},
	{Name: "failures-5000", F: func(t *testing.T) { failures(t, highRate) }},
	{Name: "slow", F: slow},
	{Name: "spring-500", F: func(t *testing.T) { spring(t, lowRate) }},
	{Name: "spring-5000", F: func(t *testing.T) { spring(t, highRate) }},
}

const (
	lowRate  = 500
	highRate = 5000
	deadline = time.Second
	hold     = 4 * time.Second
	slowHold = 10 * time.Second
	// afterWipe lets the slowest peer, which renews every 5 s, notice and come back.
	afterWipe = 12 * time.Second
	fleetSize = 3
)

// contender is a library with its settings, on one registry.
type contender struct {
	name, backend string
	protocol      drill.Protocol
	subject       drill.Subject
}

func (c contender) isRollcall() bool { return c.subject == subject.Rollcall{} }

var contenders = []contender{
	{"Rollcall on Nacos", "nacos", drill.HTTP, subject.Rollcall{}},
	{"Rollcall on Consul", "consul", drill.HTTP, subject.Rollcall{}},
	{"Rollcall on etcd", "etcd", drill.HTTP, subject.Rollcall{}},
	{"Kratos", "etcd", drill.HTTP, kratosSubject{}},
	{"Kratos, p2c and a tuned pool", "etcd", drill.HTTP, kratosSubject{tuned: true}},
	{"go-zero (gRPC)", "etcd", drill.GRPC, goZeroSubject{}},
	{"go-zero, 3 tries by gRPC's retry policy", "etcd", drill.GRPC, goZeroSubject{retries: true}},
	{"go-kit", "etcd", drill.HTTP, kitSubject{tries: 1}},
	{"go-kit, 3 tries and a tuned pool", "etcd", drill.HTTP, kitSubject{tries: 3, tuned: true}},
}

// The faults, by the heads of their columns.
const (
	restart  = "Rolling restart"
	kill     = "One killed"
	freeze   = "One frozen"
	refuse   = "One answers 503"
	wipe     = "Registry wiped"
	slowdown = "One slow"
)

var faults = []string{restart, kill, freeze, refuse, wipe}

// outcome is what came of one contender in one drill.
type outcome struct {
	Made, Lost int
	P99, Stall time.Duration
	Unlisted   int    // instances that did not register again after a wipe
	FirstLoss  string `json:",omitempty"`
}

func (o outcome) String() string {
	return o.cell(measure.Count(o.Lost) + " of " + measure.Count(o.Made))
}

// cell returns the text of a figure, with what its reader must know of the run.
func (o outcome) cell(text string) string {
	if o.Made == 0 {
		return "not run"
	}
	if o.Unlisted > 0 {
		text += fmt.Sprintf("; %d not listed again", o.Unlisted)
	}
	if o.Stall > deadline/2 { // The calls came in bursts, so the figure is not that of the rate.
		text += "; overloaded"
	}
	return text
}

const cellRole = "drill-cell"

// PlayRoleIfAsked runs a server or one drill and exits, if this process was started for that.
func PlayRoleIfAsked() {
	if len(os.Args) < 2 {
		return
	}
	role, args := os.Args[1], os.Args[2:]
	if role != goZeroRole {
		proc.SetTimeToForceQuit(time.Hour) // go-zero would kill any program that links it, 5.5 s after SIGTERM.
	}
	subject.ServeIfAsked()
	if role == cellRole {
		measure.AsTest(func(t *testing.T) { runCell(t, args) })
	}
	serve := map[string]func(*drill.App) error{kratosRole: serveKratos, goZeroRole: serveGoZero, kitRole: serveKit}[role]
	if serve == nil {
		return
	}
	app, err := drill.OpenApp()
	if err == nil {
		err = serve(app)
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// runCell runs one drill in a process of its own, as the peers keep global state.
func runCell(t *testing.T, args []string) {
	index, _ := strconv.Atoi(args[0])
	rate, _ := strconv.Atoi(args[2])
	c, fault := contenders[index], args[1]
	setup := drill.Setup{
		Subject: c.subject, Protocols: []drill.Protocol{c.protocol}, Kinds: []drill.Kind{drill.Read}, Rate: rate, Deadline: deadline, Hold: hold,
	}
	registry := drill.StartRegistry(t, c.backend)
	var report drill.Report
	listed := fleetSize
	switch fault {
	case restart:
		report = drill.RollingRestart(t, setup, registry)
	case kill:
		report = drill.Kill(t, setup, registry)
	case freeze:
		report = drill.Freeze(t, setup, registry)
	case refuse:
		report = drill.Refuse(t, setup, registry)
	case wipe:
		report, listed = drill.WipeAndSee(t, setup, registry, afterWipe)
	case slowdown:
		setup.Hold = slowHold
		report = drill.Slowdown(t, setup, registry)
	}
	if report.Reads.Phantom != 0 {
		t.Errorf("%d calls succeeded, yet reached no server", report.Reads.Phantom)
	}
	o := outcome{Made: report.Reads.Made, Lost: report.Reads.Lost, P99: report.P99, Stall: report.Stall, Unlisted: max(0, fleetSize-listed)}
	if len(report.Losses) > 0 {
		o.FirstLoss = report.Losses[0].Err
	}
	measure.Must(t, json.NewEncoder(os.Stdout).Encode(o))
}

// runCells runs every contender through the faults, that many at a time. The result is by contender.
func runCells(t *testing.T, rate int, atOnce int64, faults ...string) [][]outcome {
	outcomes := make([][]outcome, len(contenders))
	for index := range outcomes {
		outcomes[index] = make([]outcome, len(faults))
	}
	room := semaphore.NewWeighted(atOnce)
	var running sync.WaitGroup
	for at, fault := range faults {
		for index, c := range contenders {
			measure.Must(t, room.Acquire(context.Background(), 1))
			running.Go(func() {
				defer room.Release(1)
				o := &outcomes[index][at]
				out, err := measure.Child(t, cellRole, strconv.Itoa(index), fault, strconv.Itoa(rate)).Output()
				if err == nil {
					err = json.Unmarshal(out, o)
				}
				if err != nil {
					t.Errorf("%s, %s: %v\n%s", c.name, fault, err, out)
				}
				log.Printf("(%s, %s: %s; calls began up to %s late) %s", c.name, fault, o, measure.Time(o.Stall), o.FirstLoss)
			})
			time.Sleep(time.Second / 2) // Starting is the costly part.
		}
	}
	running.Wait()
	return outcomes
}

func failures(t *testing.T, rate int) {
	atOnce := int64(6)
	if rate > lowRate {
		atOnce = 1 // Two would overload two cores.
	}
	outcomes := runCells(t, rate, atOnce, faults...)
	measure.Table(fmt.Sprintf("Failed reads at %s calls/s", measure.Count(rate)), append([]string{""}, faults...)...)
	made, lost, all := 0, 0, true
	for index, c := range contenders {
		cells := []string{c.name}
		for _, o := range outcomes[index] {
			cells = append(cells, o.String())
			if c.isRollcall() {
				made, lost, all = made+o.Made, lost+o.Lost, all && o.Made > 0
			}
		}
		measure.Row(cells...)
	}
	measure.Target("0 in each of Rollcall's cells", all && lost == 0, "%s of %s", measure.Count(lost), measure.Count(made))
}

func slow(t *testing.T) {
	outcomes := runCells(t, lowRate, 3, slowdown)
	measure.Table("One instance of three turns 200 ms slow", "", "p99", "Failed reads")
	var own time.Duration
	best, all := time.Hour, true
	for index, c := range contenders {
		o := outcomes[index][0]
		measure.Row(c.name, measure.Time(o.P99), o.String())
		if all = all && o.Made > 0; c.isRollcall() {
			own = max(own, o.P99)
		} else {
			best = min(best, o.P99)
		}
	}
	measure.Target("a p99 no worse than the best peer's", all && own <= best, "%s in Rollcall's worst row, against %s", measure.Time(own), measure.Time(best))
}
