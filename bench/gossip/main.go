//go:build linux

// Command gossip measures Rollcall's gossip backend beside stock memberlist at its
// LAN defaults. Each member is a process in a network namespace of its own, and no
// packet leaves the namespaces that the command makes. It needs root, ip, nsenter and nft.
//
//	go run ./gossip                         # everything, in about 9 minutes
//	go run ./gossip -short                  # in about 3
//	go run ./gossip -rows kill -sizes 5
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The command runs itself for each trial's network, and again for each member.
const roleTrial, roleMember = "trial", "member"

// trial is one row, for one size and one implementation.
type trial struct {
	Row            string
	Size           int
	Implementation string
	Short          bool
}

func main() {
	log.SetFlags(0)
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == roleTrial:
		err = runTrial(os.Args[2])
	case len(os.Args) == 4 && os.Args[1] == roleMember:
		err = runMember(os.Args[2], os.Args[3])
	default:
		err = compare()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare() error {
	rowNames := flag.String("rows", "kill,freeze,cut,change,loss,pause,partition", "the rows to measure")
	sizeList := flag.String("sizes", "5,25", "the cluster sizes, from 3 to 100")
	short := flag.Bool("short", false, "fewer repeats, 30 s of loss and a 45 s partition")
	flag.Parse()

	var chosen []row
	for name := range strings.SplitSeq(*rowNames, ",") {
		r, err := rowNamed(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, r)
	}
	var sizes []int
	for text := range strings.SplitSeq(*sizeList, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 3 || size > 100 {
			return fmt.Errorf("-sizes: %q is not from 3 to 100", text)
		}
		sizes = append(sizes, size)
	}
	for _, tool := range []string{"ip", "nsenter", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("install iproute2, util-linux and nftables: %w", err)
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	before := loadAverage()
	lines, err := measure(ctx, chosen, sizes, *short)
	fmt.Println("| Measure | Members | Rollcall | memberlist | Target | Outcome |\n| --- | --- | --- | --- | --- | --- |")
	fmt.Println(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"))
	fmt.Printf("\nLoad average over 1, 5 and 15 minutes: %s before, %s after.\n", before, loadAverage())
	return err
}

// measure returns a line for each row and size. The two sides of a line run at the
// same time, under the same load. Long rows run beside the others, which take turns.
func measure(ctx context.Context, chosen []row, sizes []int, short bool) ([]string, error) {
	lines, errs := make([]string, len(chosen)*len(sizes)), make([]error, len(chosen)*len(sizes))
	runRow := func(i int) {
		var running sync.WaitGroup
		for j, size := range sizes {
			running.Go(func() { lines[i*len(sizes)+j], errs[i*len(sizes)+j] = measureLine(ctx, chosen[i], size, short) })
		}
		running.Wait()
		log.Printf("%s is done, at a load average of %s", chosen[i].name, loadAverage())
	}
	var long sync.WaitGroup
	for i, r := range chosen {
		if r.long {
			long.Go(func() { runRow(i) })
		}
	}
	for i, r := range chosen {
		if !r.long {
			runRow(i)
		}
	}
	long.Wait()
	return lines, errors.Join(errs...)
}

func measureLine(ctx context.Context, r row, size int, short bool) (string, error) {
	var ours, theirs samples
	var oursErr error
	var running sync.WaitGroup
	running.Go(func() { ours, oursErr = startTrial(ctx, trial{r.name, size, rollcall, short}) })
	theirs, theirsErr := startTrial(ctx, trial{r.name, size, stock, short})
	running.Wait()
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("| %s | %d | %s | %s | %s | %s |", r.title(short), size, r.show(ours), r.show(theirs), r.target, r.judge(ours, theirs)), nil
}

func startTrial(ctx context.Context, t trial) (result samples, err error) {
	spec, _ := json.Marshal(t)
	output, err := inNewNamespace(ctx, roleTrial, string(spec)).Output()
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err != nil {
		return nil, fmt.Errorf("%s with %d members of %s: %w", t.Row, t.Size, t.Implementation, err)
	}
	return result, nil
}

// inNewNamespace runs this program in an empty network. It ends with its parent, and the network with it.
func inNewNamespace(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/proc/self/exe", args...)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	command.Stderr = os.Stderr
	return command
}

func runTrial(spec string) error {
	var t trial
	if err := json.Unmarshal([]byte(spec), &t); err != nil {
		return err
	}
	r, err := rowNamed(t.Row)
	if err != nil {
		return err
	}
	c, err := newCluster(t)
	if err != nil {
		return err
	}
	result, err := r.run(c)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func loadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg")
	fields := strings.Fields(string(data))
	return strings.Join(fields[:min(3, len(fields))], " ")
}
