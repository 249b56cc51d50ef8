// Command bench measures Rollcall beside Kratos, go-zero, go-kit and Spring Cloud, and prints
// the tables of docs/benchmarks.md. Run it in this folder, on a quiet Linux machine.
//
//	go run .                       # everything
//	go run . -only cost,scale      # some sections
//	go run . -only pick -profile cpu.out
//
// scripts/install-servers installs the registries. Everything listens on loopback.
// A missed target is printed as one; only a measurement that fails sets the exit status.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeromicro/go-zero/core/logx"

	"github.com/rollcall/rollcall/bench/internal/cost"
	"github.com/rollcall/rollcall/bench/internal/drills"
	"github.com/rollcall/rollcall/bench/internal/interfaces"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/bench/internal/scale"
	"github.com/rollcall/rollcall/internal/drill"
)

var sections = []struct {
	name   string
	tables []testing.InternalTest
}{{"cost", cost.Tables}, {"drills", drills.Tables}, {"interfaces", interfaces.Tables}, {"scale", scale.Tables}}

func main() {
	logx.Disable() // go-zero logs its statistics to stdout, in any program that links it.
	drills.PlayRoleIfAsked()
	scale.PlayRoleIfAsked()
	log.SetFlags(0)

	var known []string
	usage := "the sections or single tables to run, with commas (default all):"
	for _, section := range sections {
		known, usage = append(known, section.name), usage+"\n"+section.name+":"
		for _, table := range section.tables {
			known, usage = append(known, table.Name), usage+" "+table.Name
		}
	}
	only := known
	flag.Func("only", usage, func(text string) error {
		only = strings.Split(text, ",")
		if at := slices.IndexFunc(only, func(name string) bool { return !slices.Contains(known, name) }); at >= 0 {
			return fmt.Errorf("%q is unknown", only[at])
		}
		return nil
	})
	profile := flag.String("profile", "", "write this process's CPU profile to a `file`")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatal("bench takes only flags: see -h")
	}
	measure.AsTest(func(t *testing.T) {
		drill.RemoveFilesOnInterrupt(t)
		t.Setenv("CI", "true") // A missing server is then an error that says how to get it.
		if *profile != "" {
			file, err := os.Create(*profile)
			measure.Must(t, err)
			defer file.Close()
			measure.Must(t, pprof.StartCPUProfile(file))
			defer pprof.StopCPUProfile()
		}
		run(t, only)
	})
}

func run(t *testing.T, only []string) {
	fmt.Printf("%s on %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	for _, section := range sections {
		for _, table := range section.tables {
			if slices.Contains(only, section.name) || slices.Contains(only, table.Name) {
				began, load := time.Now(), drill.LoadAverage()
				if !t.Run(table.Name, table.F) {
					fmt.Printf("\n%s was not run to its end.\n", table.Name)
				}
				log.Printf("(%s took %s, and began at a load average of %s)", table.Name, time.Since(began).Round(time.Second), load)
			}
		}
	}
}
