package nacos_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// manyServices registers an instance for each of n services from one process, and watches them all from another.
func manyServices(s *scene, n int) {
	owner, caller, ctx := s.client(), s.client(), s.ctx()
	instances, watchers := make([]registration.Instance, n), make([]*watcher, n)
	var registering sync.WaitGroup
	turns := make(chan struct{}, 100)
	for i := range n {
		instances[i] = registration.Instance{ID: "only", Service: s.service + "-" + strconv.Itoa(i), Host: "127.0.1.1", Port: 1 + i}
		watchers[i] = s.watch(caller, instances[i].Service)
		turns <- struct{}{}
		registering.Go(func() {
			defer func() { <-turns }()
			if err := owner.Register(ctx, instances[i]); err != nil {
				s.Error(err)
			}
		})
	}
	registering.Wait()
	for i, w := range watchers {
		w.sees(instances[i])
	}
	if names, err := caller.Services(ctx); err != nil || len(names) != n {
		s.Errorf("got %d services, %v; want %d", len(names), err, n)
	}
}

func TestManyServices(t *testing.T) {
	t.Parallel()
	manyServices(newScene(t, startReal(t, testserver.Options{})), 500)
}

func TestOneConnectionServesAllWatches(t *testing.T) {
	server, target := startScripted(t, script{})
	manyServices(newScene(t, target), 1001) // More than a page of names.
	if got := server.count("ServerCheck"); got != 2 {
		t.Errorf("%d connections, want one for the owner and one for the caller", got)
	}
}

func TestUnusedWatchUnsubscribes(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	s := newScene(t, target)
	owner := s.started(s.instance(1))
	t.Run("watching", func(t *testing.T) { newScene(t, target).watch(owner, s.service).sees(s.instance(1)) })
	eventually(t, func() (err error) {
		server.locked(func() {
			for address, client := range server.clients {
				if client.subscribed["public/DEFAULT_GROUP/"+s.service] {
					err = fmt.Errorf("%s is still subscribed", address)
				}
			}
		})
		return err
	})
}
