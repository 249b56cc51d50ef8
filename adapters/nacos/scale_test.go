package nacos_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// manyServices watches n services from one process, while another registers an instance in some of them.
func manyServices(s *scene, n, registered int) {
	owner, caller := s.client(), s.client()
	instances, watchers := make([]registration.Instance, n), make([]*watcher, n)
	for i := range n {
		instances[i] = registration.Instance{ID: "only", Service: s.service + "-" + strconv.Itoa(i), Host: "127.0.1.1", Port: 1 + i}
		watchers[i] = s.watch(caller, instances[i].Service)
	}
	for batch := range slices.Chunk(instances[:registered], max(1, registered/10)) {
		var registering sync.WaitGroup
		ctx := s.ctx()
		for _, instance := range batch {
			registering.Go(func() {
				if err := owner.Register(ctx, instance); err != nil {
					s.Error(err)
				}
			})
		}
		registering.Wait()
	}
	for i, w := range watchers {
		if i < registered {
			w.sees(instances[i])
		} else {
			w.sees()
		}
	}
	if names, err := caller.Services(s.ctx()); err != nil || len(names) != registered {
		s.Errorf("got %d services, %v; want %d", len(names), err, registered)
	}
}

func TestManyServices(t *testing.T) {
	t.Parallel()
	manyServices(newScene(t, startReal(t, testserver.Options{})), 500, 50)
}

func TestOneConnectionServesAllWatches(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	manyServices(newScene(t, target), 500, 10)
	eventually(t, func() (err error) {
		server.locked(func() {
			err = unless(len(server.clients) == 2, "%d connections, want one for the owner and one for the caller", len(server.clients))
		})
		return err
	})
}

func TestServicesSpanPages(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	seeded := &scriptedClient{hosts: map[string]host{}}
	for i := range 2001 {
		seeded.hosts["public/DEFAULT_GROUP/"+strconv.Itoa(i)] = host{}
	}
	server.locked(func() { server.clients["seeded"] = seeded })
	s := newScene(t, target)
	if names, err := s.client().Services(s.ctx()); err != nil || len(names) != len(seeded.hosts) {
		t.Errorf("got %d services, %v; want %d", len(names), err, len(seeded.hosts))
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

func TestHiddenInstanceOfALargeService(t *testing.T) {
	t.Parallel()
	const size = 1200 // over two pages, and over a megabyte
	for _, version3 := range []bool{false, true} {
		server, target := startScripted(t, script{version3: version3})
		s := newScene(t, target)
		server.locked(func() {
			for port := 1; port <= size; port++ {
				h := host{IP: "127.0.1.1", Port: port, Healthy: true, Enabled: port < size, Metadata: texts("note", strings.Repeat("x", 900))}
				server.clients[strconv.Itoa(port)] = &scriptedClient{hosts: map[string]host{"public/DEFAULT_GROUP/" + s.service: h}}
			}
		})
		if hidden, err := s.client().Hidden(s.ctx(), s.service); err != nil || len(hidden) != 1 || hidden[0].Port != size {
			t.Errorf("version 3 is %t: got %d instances, %v; want the last one", version3, len(hidden), err)
		}
	}
}
