// Package registrytest is the conformance suite that every driver passes.
//
//	func TestConformance(t *testing.T) {
//		registrytest.Run(t, registrytest.Harness{
//			Open: registrytest.Opener("mine://"+server.Addr, mine.Backend),
//		})
//	}
package registrytest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Harness connects the suite to one running registry. Only Open is required; a
// case that needs a missing function is skipped. Cases run in parallel, each
// with services of its own, and the one that uses Wipe runs alone at the end.
type Harness struct {
	// Open returns a new client, as another process would have. The suite closes it.
	Open func(t *testing.T) *registry.Registry
	// OpenRefused returns a client whose credentials the server refuses.
	OpenRefused func(t *testing.T) *registry.Registry
	// Seed makes the instances the whole list of a service. A read-only backend needs
	// it, and has to keep only their hosts. All have the port [SeedPort].
	Seed func(t *testing.T, service string, instances []registration.Instance)
	// Delete removes an instance's record behind its owner's back.
	Delete func(t *testing.T, instance registration.Instance)
	// Wipe restarts the registry without its data, and returns when it is ready.
	Wipe func(t *testing.T)
	// Expiry is how long a record outlives an owner that died. Keep it short.
	Expiry time.Duration
	// Cannot lists what the server cannot do.
	Cannot Limits
}

// SeedPort is the port of every instance given to [Harness.Seed].
const SeedPort = 8080

// Limits are what a driver declares that its server cannot do. Its manual should say so too.
type Limits struct {
	// ListServices: there is no way to enumerate services, as in DNS.
	ListServices bool
	// ShowStatus: an instance that is not up may be unlisted, or shown as merely down.
	ShowStatus bool
	// KeepOperatorMark: an operator's mark is lost when the owner deregisters or reconnects.
	KeepOperatorMark bool
}

// Opener returns a [Harness.Open] that opens the URL, and logs to the test's output.
func Opener(url string, backends ...registry.Backend) func(*testing.T) *registry.Registry {
	return func(t *testing.T) *registry.Registry {
		t.Helper()
		options := registry.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Grace: grace}
		client, err := registry.Open(t.Context(), registry.Config{URL: url}, options, backends...)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
}

type testCase struct {
	name   string
	writes bool // needs a backend that can register
	run    func(*suite)
}

func cases() []testCase {
	return []testCase{
		{"UnknownServiceIsEmpty", false, unknownServiceIsEmpty},
		{"WatchFollowsTheList", false, watchFollowsTheList},
		{"SimilarNamesStayApart", false, similarNamesStayApart},
		{"WatchersAreIndependent", false, watchersAreIndependent},
		{"ListsAreCopies", false, listsAreCopies},
		{"ClosedClientRefuses", false, closedClientRefuses},
		{"RefusedCredentials", false, refusedCredentials},
		{"RecordReadsBack", true, recordReadsBack},
		{"OddNamesAndKeys", true, oddNamesAndKeys},
		{"ThreeTwoFive", true, threeTwoFive},
		{"OneClientManyInstances", true, oneClientManyInstances},
		{"LiveChanges", true, liveChanges},
		{"RestartInPlace", true, restartInPlace},
		{"OwnerStatus", true, ownerStatus},
		{"OperatorOutranksOwner", true, operatorOutranksOwner},
		{"DeadOwnerExpires", true, deadOwnerExpires},
		{"DeletedRecordReturns", true, deletedRecordReturns},
		{"ConcurrentUse", true, concurrentUse},
	}
}

// Run runs the suite. Every client that it opened is closed when it returns.
func Run(t *testing.T, harness Harness) {
	t.Helper()
	probe := harness.Open(t)
	readOnly := probe.ReadOnly()
	if err := probe.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	if readOnly && harness.Seed == nil {
		t.Fatal("the backend is read-only, so the harness needs Seed")
	}
	run := func(t *testing.T, test func(*suite)) { test(newSuite(t, harness, readOnly)) }

	// Not t.Parallel: the cases mostly wait, and it would run only one for each core.
	var running sync.WaitGroup
	for _, c := range cases() {
		if !c.writes || !readOnly {
			running.Go(func() { t.Run(c.name, func(t *testing.T) { run(t, c.run) }) })
		}
	}
	running.Wait()
	if !readOnly {
		t.Run("WipeLosesNothing", func(t *testing.T) { run(t, wipeLosesNothing) })
	}
}
