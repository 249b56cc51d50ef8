package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/drill"
)

// row is a drill with its parameters and its target. No write may run twice in any.
type row struct {
	name, title, target string
	backends            []string
	hold                time.Duration // the soak's length if zero
	deadline            time.Duration // 1 s if zero
	mixed               bool          // one run has every protocol and kind of call
	readsOnly           bool
	needsServer         bool
	run                 runner
}

type runner func(t testing.TB, setup drill.Setup, registry drill.Registry, seed uint64) result

type result struct {
	report drill.Report
	met    bool
	detail string
}

const soakRow = "soak"

var (
	servers  = []string{"nacos", "consul", "etcd", "redis"}
	justEtcd = []string{"etcd"}
)

var rows = []row{
	{
		name: "restart", title: "All three restart in turn (1 s deadline)", target: "no call lost",
		backends: justEtcd, run: judged(drill.RollingRestart, noLoss),
	},
	{
		name: "kill", title: "One is killed (10 s, 1 s deadline)", target: "no read lost; only writes that it had accepted, and none runs twice",
		backends: justEtcd, hold: 10 * time.Second,
		run: judged(drill.Kill, func(r drill.Report) (bool, string) {
			ran := r.CountLosses(func(l drill.Loss) bool { return l.Ran })
			late := r.CountLosses(func(l drill.Loss) bool { return l.Began.After(r.Killed) })
			return r.Reads.Lost == 0 && late == 0, fmt.Sprintf("%d lost in its handler, %d on the way there, %d after its death", ran, len(r.Losses)-ran-late, late)
		}),
	},
	{
		name: "freeze", title: "One freezes (16 s, 1 s deadline)", target: "no read lost; at most 10 writes, and none runs twice",
		backends: justEtcd, hold: 16 * time.Second,
		run: judged(drill.Freeze, func(r drill.Report) (bool, string) { return r.Reads.Lost == 0 && r.Writes.Lost <= 10, "" }),
	},
	{
		name: "503", title: "One answers 503 (10 s, 1 s deadline)", target: "no read lost; at most 10 writes reach it",
		backends: justEtcd, hold: 10 * time.Second,
		run: judged(drill.Refuse, func(r drill.Report) (bool, string) {
			return r.Reads.Lost == 0 && r.Writes.Refused <= 10 && r.Writes.Lost <= r.Writes.Refused, fmt.Sprintf("%d reached it", r.All().Refused)
		}),
	},
	{
		name: "slow", title: "One turns 200 ms slow (10 s, 1 s deadline)", target: "no call lost; p99 under 20 ms from that moment on",
		backends: justEtcd, hold: 10 * time.Second,
		run: judged(drill.Slowdown, func(r drill.Report) (bool, string) {
			return r.All().Lost == 0 && r.P99 < 20*time.Millisecond, fmt.Sprint("p99 ", r.P99.Round(100*time.Microsecond))
		}),
	},
	{
		name: "healthy", title: "Nothing is wrong: median 50 ms, 1% at 2 s, pauses of 100 ms (20 s, no deadline within reach)",
		target:   "none ejected; shares within a tenth of even; under 1% of reads sent twice",
		backends: justEtcd, hold: 20 * time.Second, deadline: time.Hour, readsOnly: true,
		run: judged(drill.NothingWrong, func(r drill.Report) (bool, string) {
			even := float64(r.Reads.Received) / float64(len(r.Shares))
			isEven := float64(slices.Min(r.Shares)) >= 0.9*even && float64(slices.Max(r.Shares)) <= 1.1*even
			twice := 100 * float64(r.Reads.Twice) / float64(r.Reads.Made)
			return r.Reads.Lost == 0 && r.Ejections == 0 && isEven && twice < 1, fmt.Sprintf("%d ejected, shares %v, %.2f%% twice", r.Ejections, r.Shares, twice)
		}),
	},
	{
		name: "all503", title: "All three answer 503 (10 s, 1 s deadline)", target: "they receive at most 1.2 times the calls made; the caller sees their answer",
		backends: justEtcd, hold: 10 * time.Second,
		run: judged(drill.AllRefuse, func(r drill.Report) (bool, string) {
			load := float64(r.All().Received) / float64(r.All().Made)
			seen := r.CountLosses(func(l drill.Loss) bool { return l.Refused })
			return load <= 1.2 && seen == r.All().Made, fmt.Sprintf("%.2f times, %d saw the 503", load, seen)
		}),
	},
	{
		name: "deploy", title: "All three restart in turn, on each registry (1 s deadline)", target: "no call lost",
		backends: servers, mixed: true, run: judged(drill.RollingRestart, noLoss),
	},
	{
		name: "wipe", title: "The registry is down for 16 s and starts empty (1 s deadline)", target: "no call lost; all are listed within 5 s of its being ready",
		backends: servers, hold: 16 * time.Second, mixed: true, needsServer: true,
		run: judged(drill.Wipe, func(r drill.Report) (bool, string) {
			return r.All().Lost == 0 && r.Back <= 5*time.Second, fmt.Sprint("back in ", r.Back.Round(10*time.Millisecond))
		}),
	},
	{
		name: soakRow, title: "Soak: kills, freezes, 503s, partitions, wipes and rule changes (1 s deadline)",
		target:   "no read lost; no write runs twice; the caller's goroutines and heap are flat",
		backends: justEtcd, mixed: true, needsServer: true,
		run: func(t testing.TB, setup drill.Setup, registry drill.Registry, seed uint64) result {
			r := drill.Soak(t, setup, registry, seed)
			return result{r.Report, r.Reads.Lost == 0 && r.Flat(), fmt.Sprintf("%d rounds, %d reads lost, %d writes twice, goroutines %d to %d, heap %.1f to %.1f MB",
				r.Rounds, r.Reads.Lost, r.Writes.Twice, r.Before.Goroutines, r.After.Goroutines, float64(r.Before.Heap)/1e6, float64(r.After.Heap)/1e6)}
		},
	},
}

func judged(run func(testing.TB, drill.Setup, drill.Registry) drill.Report, judge func(drill.Report) (met bool, detail string)) runner {
	return func(t testing.TB, setup drill.Setup, registry drill.Registry, _ uint64) result {
		report := run(t, setup, registry)
		met, detail := judge(report)
		return result{report, met, detail}
	}
}

func noLoss(r drill.Report) (bool, string) { return r.All().Lost == 0, "" }
