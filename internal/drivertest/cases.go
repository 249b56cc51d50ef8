package drivertest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Subject is a backend that keeps records under keys, with the option ttl.
type Subject struct {
	// Backend opens the servers that Start returns.
	Backend registry.Backend
	// Start starts a server.
	Start func(testing.TB, testserver.Options) *testserver.Server
	// SetRecord and SetOverride store text for an instance, as a person would.
	SetRecord, SetOverride func(t *testing.T, server *testserver.Server, instance registration.Instance, text string)
	// Erase deletes every key from a server that stays up.
	Erase func(*testing.T, *testserver.Server)
}

// Parallel runs subtests all at once. They mostly wait, and t.Parallel would run only one for each core.
func Parallel(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// Run runs the failure cases, each on a server of its own.
func (s Subject) Run(t *testing.T) {
	Parallel(t, map[string]func(*testing.T){
		"CutOwnerReturns":           s.cutOwnerReturns,
		"EmptyRestartIsABreak":      func(t *testing.T) { s.isABreak(t, func(_ *testing.T, server *testserver.Server) { server.Wipe() }) },
		"ErasureIsABreak":           func(t *testing.T) { s.isABreak(t, s.Erase) },
		"ExpiryAfterOutageIsABreak": s.expiryAfterOutageIsABreak,
		"FreezeLosesNothing":        s.freezeLosesNothing,
		"SilentLinkIsABreak":        s.silentLinkIsABreak,
		"ServerStartsLate":          s.serverStartsLate,
		"SilentServerAtStart":       s.silentServerAtStart,
		"EditsByHand":               s.editsByHand,
		"SuccessorIsSpared":         s.successorIsSpared,
		"UntrustedOrUnknownIsOut":   s.untrustedOrUnknownIsOut,
	})
}

func (s Subject) cutOwnerReturns(t *testing.T) {
	server, instance := s.Start(t, testserver.Options{}), Instance(1)
	link := testserver.NewProxy(t, server.Addr)
	owner := Open(t, s.Backend, server.URLVia(link.Addr)+"?ttl=2s", instance)
	instance.Metadata = map[string]string{"version": "latest"}
	Must(t, owner.Register(Context(t), instance))
	w := Watch(t, Open(t, s.Backend, server.URL()), "pay", instance)

	link.Cut()
	w.Sees()
	if _, err := owner.Status(Context(t), instance); !errors.Is(err, registry.ErrNotRegistered) {
		t.Errorf("the cut owner's status gave %v", err)
	}
	link.Restore()
	w.Sees(instance)
}

// The owner is slow to return, so the caller surely meets the empty registry.
func (s Subject) isABreak(t *testing.T, lose func(*testing.T, *testserver.Server)) {
	server := s.Start(t, testserver.Options{})
	link := testserver.NewProxy(t, server.Addr)
	owner := Open(t, s.Backend, server.URLVia(link.Addr)+"?ttl=1m")
	for n := range 50 { // History, which the emptied server will be far behind.
		Must(t, owner.Register(Context(t), Instance(n)))
		Must(t, owner.Deregister(Context(t), Instance(n)))
	}
	Must(t, owner.Register(Context(t), Instance(1)))
	caller := Open(t, s.Backend, server.URL())
	w := Watch(t, caller, "pay", Instance(1))
	stop := NeverBelow(t, caller, "pay", 1)

	link.Cut()
	lose(t, server)
	w.Keeps(Instance(1))
	link.Restore()
	w.Sees(Instance(1))
	stop()
	Must(t, owner.Deregister(Context(t), Instance(1)))
	w.Sees()
}

// The record outlasts the outage, and the caller is back before its owner.
func (s Subject) expiryAfterOutageIsABreak(t *testing.T) {
	server, slow, leaving := s.Start(t, testserver.Options{}), Instance(1), Instance(2)
	ownerLink, callerLink := testserver.NewProxy(t, server.Addr), testserver.NewProxy(t, server.Addr)
	Open(t, s.Backend, server.URLVia(ownerLink.Addr)+"?ttl=3s", slow)
	other := Open(t, s.Backend, server.URL(), leaving)
	w := Watch(t, Open(t, s.Backend, server.URLVia(callerLink.Addr)), "pay", slow, leaving)

	ownerLink.Cut()
	callerLink.Cut()
	w.Breaks()
	callerLink.Restore()
	w.Keeps(slow)
	ownerLink.Restore()
	w.Sees(slow, leaving)
	Must(t, other.Deregister(Context(t), leaving))
	w.Sees(slow)
}

func (s Subject) freezeLosesNothing(t *testing.T) {
	server := s.Start(t, testserver.Options{})
	owner := Open(t, s.Backend, server.URL()+"?ttl=4s", Instance(1))
	caller := Open(t, s.Backend, server.URL())
	w := Watch(t, caller, "pay", Instance(1))
	stop := NeverBelow(t, caller, "pay", 1)

	server.Pause()
	w.Breaks()
	time.Sleep(2 * time.Second) // The outage is to outlast the time to live.
	server.Resume()
	Must(t, owner.Register(Context(t), Instance(2)))
	w.Sees(Instance(1), Instance(2))
	stop()
}

func (s Subject) silentLinkIsABreak(t *testing.T) {
	server := s.Start(t, testserver.Options{})
	link := testserver.NewProxy(t, server.Addr)
	owner := Open(t, s.Backend, server.URL(), Instance(1))
	w := Watch(t, Open(t, s.Backend, server.URLVia(link.Addr)), "pay", Instance(1))

	link.Blackhole()
	Must(t, owner.Register(Context(t), Instance(2)))
	w.Breaks()
	link.Cut()
	link.Restore()
	w.Sees(Instance(1), Instance(2))
}

func (s Subject) serverStartsLate(t *testing.T) {
	server := s.Start(t, testserver.Options{Auth: true})
	server.Stop()
	client := Open(t, s.Backend, server.URL())
	if _, err := client.List(Context(t), "pay"); err == nil || !strings.Contains(err.Error(), "refused") || strings.Contains(err.Error(), server.Password) {
		t.Errorf("got %v, want the cause and no password", err)
	}
	registered := make(chan error)
	go func(ctx context.Context) { registered <- client.Register(ctx, Instance(1)) }(Context(t))
	server.Start()
	Must(t, <-registered)
	Watch(t, client, "pay", Instance(1))
}

func (s Subject) silentServerAtStart(t *testing.T) {
	silent := testserver.NewProxy(t, testserver.FreeAddr(t))
	silent.Blackhole()
	client := Open(t, s.Backend, s.Backend.Scheme()+"://user:secret@"+silent.Addr)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := client.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), silent.Addr) {
		t.Errorf("got %v, want a time-out that names the registry", err)
	}
	ctx, cancel = context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if err := client.Register(ctx, Instance(1)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func (s Subject) editsByHand(t *testing.T) {
	server, instance := s.Start(t, testserver.Options{}), Instance(1)
	s.SetRecord(t, server, Instance(2), "{not a record")
	owner := Open(t, s.Backend, server.URL(), instance)
	caller := Open(t, s.Backend, server.URL())
	w := Watch(t, caller, "pay", instance)

	s.SetRecord(t, server, instance, `{"host":"127.0.0.1","port":1}`)
	Eventually(t, "the overwritten record return", func() bool {
		listed, _ := caller.List(t.Context(), "pay")
		return len(listed) == 1 && listed[0].Equal(instance)
	})

	s.SetOverride(t, server, instance, `{"weight":0.5}`)
	instance.Weight = registration.WeightOf(0.5)
	w.Sees(instance)
	Must(t, owner.SetOutOfService(Context(t), instance, true))
	instance.Status = registration.StatusOutOfService
	w.Sees(instance)
	s.SetOverride(t, server, instance, "nonsense")
	w.Sees(Instance(1))
}

func (s Subject) successorIsSpared(t *testing.T) {
	server := s.Start(t, testserver.Options{})
	var writers [2]registry.Writer
	for i := range writers { // Written past the Registry, so that no repair hides a loss.
		instance := Instance(1)
		instance.Metadata = map[string]string{"process": strconv.Itoa(i)}
		writers[i], _ = Open(t, s.Backend, server.URL()+"?ttl=1m").Driver().(registry.Writer)
		Must(t, writers[i].Put(Context(t), instance))
	}
	Must(t, writers[0].Remove(Context(t), Instance(1)))
	listed, err := Open(t, s.Backend, server.URL()).List(Context(t), "pay")
	if err != nil || len(listed) != 1 || listed[0].Metadata["process"] != "1" {
		t.Errorf("got %+v, %v; want the successor", listed, err)
	}
}

func (s Subject) untrustedOrUnknownIsOut(t *testing.T) {
	secure := s.Start(t, testserver.Options{TLS: true})
	stranger := *secure
	stranger.TLS = testserver.NewCA(t).Issue()
	for query, want := range map[string]string{
		TLSOptions(&stranger):                         "unknown authority",
		TLSOptions(secure) + "&tls.server_name=other": "not other",
	} {
		if _, err := Open(t, s.Backend, secure.URL()+"?"+query).List(Context(t), "pay"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	guarded := s.Start(t, testserver.Options{Auth: true})
	if err := Open(t, s.Backend, guarded.Scheme+"://"+guarded.Addr).Ping(Context(t)); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("without credentials got %v, want ErrDenied", err)
	}
}
