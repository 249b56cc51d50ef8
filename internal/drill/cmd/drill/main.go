// Command drill puts Rollcall through the failure drills with real processes and default
// settings, and prints each result beside its target. It exits with 1 if one is missed.
//
//	go run ./internal/drill/cmd/drill                       # all but the soak, in about 8 minutes
//	go run ./internal/drill/cmd/drill -rows kill,freeze -backend nacos -rate 5000
//	go run ./internal/drill/cmd/drill -rows soak -soak 20m
//
// scripts/install-servers installs the registries. Use a quiet machine: the column
// "stall" is the longest that a call began behind schedule, and "load" the load average.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/subject"
)

type options struct {
	rows, backends, protocols, kinds []string
	rate                             int
	soak                             time.Duration
	seed                             uint64
	verbose                          bool
}

func main() {
	subject.ServeIfAsked()
	log.SetFlags(0)
	o := parseFlags()

	// The registries' launcher needs a test, for its cleanups and for the logs of a run that fails.
	os.Args = []string{os.Args[0], fmt.Sprint("-test.v=", o.verbose)}
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "drill", F: o.run}}, nil, nil)
}

func parseFlags() options {
	var o options
	flags := flag.NewFlagSet("drill", flag.ExitOnError)
	list := func(into *[]string, name, usage string, known ...string) {
		flags.Func(name, usage+": any of "+strings.Join(known, ","), func(text string) error {
			*into = strings.Split(text, ",")
			for _, item := range *into {
				if !slices.Contains(known, item) {
					return fmt.Errorf("%q is unknown", item)
				}
			}
			return nil
		})
	}
	var rowNames []string
	for _, row := range rows {
		rowNames = append(rowNames, row.name)
	}
	o.rows = slices.DeleteFunc(slices.Clone(rowNames), func(name string) bool { return name == soakRow })
	o.protocols, o.kinds = []string{string(drill.HTTP), string(drill.GRPC)}, []string{string(drill.Read), string(drill.Write)}

	list(&o.rows, "rows", "the drills (default all but the soak)", rowNames...)
	list(&o.backends, "backend", "the registries (default etcd, and every server for deploy and wipe)", append(servers, "gossip", "local")...)
	list(&o.protocols, "protocols", "the protocols (default both)", o.protocols...)
	list(&o.kinds, "calls", "the kinds of call (default both)", o.kinds...)
	flags.IntVar(&o.rate, "rate", 500, "calls a second")
	flags.DurationVar(&o.soak, "soak", 20*time.Minute, "the length of the soak")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of the soak's faults")
	flags.BoolVar(&o.verbose, "v", false, "show each step, the caller's log and the first lost calls")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if flags.NArg() > 0 || o.rate < 1 || o.rate > 100_000 {
		log.Fatal("drill takes only flags, and a -rate from 1 to 100000: see -h")
	}
	return o
}

func (o options) run(t *testing.T) {
	drill.RemoveFilesOnInterrupt(t)
	t.Setenv("CI", "true") // A missing server is then an error, and no skip.
	fmt.Printf("Three instances, one caller at %d calls/s, default settings\n", o.rate)
	for _, row := range rows {
		if !slices.Contains(o.rows, row.name) {
			continue
		}
		fmt.Printf("\n%s\nTarget: %s\n", row.title, row.target)
		printLine(os.Stdout, "registry", "protocol", "calls", "made", "lost", "twice", "stall", "load", "target", "")
		backends := o.backends
		if backends == nil {
			backends = row.backends
		}
		for _, backend := range backends {
			for _, setup := range o.setups(row) {
				t.Run(fmt.Sprint(row.name, "/", backend, "/", joined(setup.Protocols), "/", joined(setup.Kinds)), func(t *testing.T) {
					o.measure(t, row, backend, setup)
				})
			}
		}
	}
	fmt.Println()
}

// setups gives each protocol and kind the whole rate in a run of its own, unless the row mixes them.
func (o options) setups(row row) []drill.Setup {
	mixed := drill.Setup{Subject: subject.Rollcall{}, Rate: o.rate, Deadline: cmp.Or(row.deadline, time.Second), Hold: cmp.Or(row.hold, o.soak)}
	for _, protocol := range o.protocols {
		mixed.Protocols = append(mixed.Protocols, drill.Protocol(protocol))
	}
	for _, kind := range o.kinds {
		if !row.readsOnly || drill.Kind(kind) == drill.Read {
			mixed.Kinds = append(mixed.Kinds, drill.Kind(kind))
		}
	}
	if row.mixed {
		return []drill.Setup{mixed}
	}
	var setups []drill.Setup
	for _, protocol := range mixed.Protocols {
		for _, kind := range mixed.Kinds {
			one := mixed
			one.Protocols, one.Kinds = []drill.Protocol{protocol}, []drill.Kind{kind}
			setups = append(setups, one)
		}
	}
	return setups
}

func (o options) measure(t *testing.T, row row, backend string, setup drill.Setup) {
	var line strings.Builder
	defer func() {
		if line.Len() == 0 {
			printLine(&line, backend, joined(setup.Protocols), joined(setup.Kinds), "", "", "", "", drill.LoadAverage(), "NOT RUN", "see below")
		}
		fmt.Print(line.String())
	}()
	registry := drill.StartRegistry(t, backend)
	if row.needsServer && registry.Server == nil {
		t.Fatalf("%s has no server to stop", backend)
	}
	got := row.run(t, setup, registry, o.seed)
	all := got.report.All()
	verdict := "met"
	t.Log(got.report)
	if !got.met || all.Made == 0 || all.Phantom != 0 || got.report.Writes.Twice > 0 {
		verdict = "MISSED"
		t.Fail()
	}
	printLine(&line, backend, joined(setup.Protocols), joined(setup.Kinds), fmt.Sprint(all.Made), fmt.Sprint(all.Lost), fmt.Sprint(all.Twice),
		got.report.Stall.Round(time.Millisecond).String(), drill.LoadAverage(), verdict, got.detail)
}

func printLine(w io.Writer, registry, protocol, kind, made, lost, twice, stall, load, verdict, detail string) {
	line := fmt.Sprintf("  %-8s  %-9s  %-10s  %6s  %5s  %5s  %6s  %5s  %-7s  %s", registry, protocol, kind, made, lost, twice, stall, load, verdict, detail)
	fmt.Fprintln(w, strings.TrimRight(line, " "))
}

func joined[T ~string](items []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", "+")
}
