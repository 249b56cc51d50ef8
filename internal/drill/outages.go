package drill

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

// Wipe stops the registry's server for the hold, which should exceed its TTL, and starts
// it again empty. Every instance must come back, and the caller must hear of a new one.
func Wipe(t testing.TB, setup Setup, registry Registry) Report {
	s := begin(t, setup, registry.URL)
	s.note("stopping the registry")
	registry.Server.Stop()
	time.Sleep(s.Hold)
	registry.Server.Wipe()
	ready := time.Now()
	s.note("the registry is ready")
	s.awaitListed(fleetSize, registry.URL)
	back := time.Since(ready)

	report := s.finishWithNewcomer(registry.URL)
	report.Back = back
	return report
}

// WipeAndSee is [Wipe] for a subject that may never recover. It stops the registry for the hold,
// starts it empty, goes on for the given time, and also returns how many instances are listed then.
func WipeAndSee(t testing.TB, setup Setup, registry Registry, after time.Duration) (Report, int) {
	s := begin(t, setup, registry.URL)
	registry.Server.Stop()
	time.Sleep(s.Hold)
	registry.Server.Wipe()
	time.Sleep(after)
	listed, err := s.Subject.Listed(t.Context(), registry.URL)
	must(t, err)
	return s.finish(), listed
}

// finishWithNewcomer shows that registering and watching still work.
func (s *scene) finishWithNewcomer(registry string) Report {
	time.Sleep(settle)
	s.awaitListed(fleetSize, registry)
	s.add(registry)
	s.awaitListed(fleetSize+1, registry)
	s.awaitServing(s.fleet...)
	time.Sleep(settle)
	return s.finish()
}

// LoseNode kills the leader of an etcd or Consul cluster, or else the first other node,
// and goes on for the hold, which should exceed the TTL.
func LoseNode(t testing.TB, setup Setup, cluster *testserver.Cluster, leader bool) Report {
	s := begin(t, setup, cluster.URL())
	s.await(func(ctx context.Context) error {
		for _, node := range cluster.Nodes {
			if leads, err := isLeader(ctx, node); err != nil {
				return err
			} else if leads == leader {
				s.note("killing the registry's node %s", node.Addr)
				node.Stop()
				return nil
			}
		}
		return errors.New("the cluster has no leader")
	})
	time.Sleep(s.Hold)
	return s.finishWithNewcomer(cluster.URL())
}

// RestartCaller restarts a caller with a cache folder while the registry is down, and
// after the hold brings the registry back.
func RestartCaller(t testing.TB, setup Setup, registry Registry) Report {
	s := newScene(t, setup, registry.URL)
	spec := CallerSpec{Registries: []string{registry.URL}, CacheDir: t.TempDir()}
	first := s.call(spec)
	s.awaitServing(s.fleet...)
	time.Sleep(settle)

	s.note("stopping the registry, then the caller")
	registry.Server.Stop()
	first.close()
	s.call(spec)
	s.awaitServing(s.fleet...)
	time.Sleep(s.Hold)
	registry.Server.Start()
	return s.finishWithNewcomer(registry.URL)
}

// Move takes a fleet and its caller from one registry to another. Servers and then the
// caller are redeployed with both, then with the new one alone, and the old one is stopped.
func Move(t testing.TB, setup Setup, from, to Registry) Report {
	s := begin(t, setup, from.URL)
	for _, registries := range [][]string{{from.URL, to.URL}, {to.URL}} {
		s.note("redeploying with %v", registries)
		for index := range s.fleet {
			s.replace(index, registries...)
		}
		s.awaitListed(fleetSize, registries...)
		s.awaitServing(s.fleet...)
		old := s.traffic[len(s.traffic)-1]
		s.call(CallerSpec{Registries: registries})
		old.close()
		s.awaitServing(s.fleet...)
	}
	s.awaitListed(0, from.URL)
	from.Server.Stop()
	time.Sleep(settle)
	return s.finish()
}

// TwoNamespaces registers each instance in two namespaces of one server, with a caller
// in each and one in both. An instance that stops must leave both.
func TwoNamespaces(t testing.TB, setup Setup, registry Registry) Report {
	both := []string{registry.URL + "?namespace=blue", registry.URL + "?namespace=green"}
	s := newScene(t, setup, both...)
	s.awaitListed(0, registry.URL) // the default namespace
	for _, registries := range [][]string{both[:1], both[1:], both} {
		s.call(CallerSpec{Registries: registries})
	}
	s.awaitServing(s.fleet...)
	s.fleet[0].stop()
	s.awaitListed(fleetSize-1, both...)
	time.Sleep(settle)
	return s.finish()
}
