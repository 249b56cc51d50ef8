package etcd_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestClusterLosesNoRegistration(t *testing.T) {
	t.Parallel()
	kill := func(node *testserver.Server) { node.Stop() }
	drivertest.Parallel(t, map[string]func(*testing.T){
		"leader killed": losing(true, kill),
		"member killed": losing(false, kill),
		"leader frozen": losing(true, func(node *testserver.Server) { node.Pause() }),
		"member frozen": losing(false, func(node *testserver.Server) { node.Pause() }),
	})
}

func TestFrozenMemberIsPassedOver(t *testing.T) {
	t.Parallel()
	server, frozen := testserver.Etcd(t, testserver.Options{}), testserver.NewProxy(t, testserver.FreeAddr(t))
	frozen.Blackhole()
	// The way to the server opens only after a first round, so the frozen member is surely met.
	link := testserver.NewProxy(t, server.Addr)
	link.Cut()
	client := open(t, server.URLVia(frozen.Addr, link.Addr))
	if _, err := client.List(drivertest.Context(t), "pay"); err == nil || strings.Contains(err.Error(), "no answer in") {
		t.Errorf("got %v, want the handshake to be given up", err)
	}
	link.Restore()
	drivertest.Must(t, client.Register(drivertest.Context(t), drivertest.Instance(1)))
}

func losing(leader bool, lose func(*testserver.Server)) func(*testing.T) {
	return func(t *testing.T) {
		cluster := testserver.EtcdCluster(t, testserver.Options{Auth: true})
		var at int
		drivertest.Eventually(t, "a node with the role", func() bool { // There may be an election.
			at = slices.IndexFunc(cluster.Nodes, func(node *testserver.Server) bool {
				status, err := admin(t, node).Status(drivertest.Context(t), node.Addr)
				return err == nil && (status.Leader == status.Header.MemberId) == leader
			})
			return at >= 0
		})
		victim, survivor := cluster.Nodes[at], cluster.Nodes[(at+1)%len(cluster.Nodes)]

		// With the way to the survivor shut, the client has to start on the victim.
		spare := testserver.NewProxy(t, survivor.Addr)
		spare.Cut()
		first, second := drivertest.Instance(1), drivertest.Instance(2)
		client := open(t, victim.URLVia(victim.Addr, spare.Addr), first)
		w := drivertest.Watch(t, client, "pay", first)
		stop := drivertest.NeverBelow(t, client, "pay", 1)
		spare.Restore()
		witness := admin(t, survivor)
		before := created(t, witness, first)

		lose(victim)
		lost := time.Now()
		drivertest.Must(t, client.Register(drivertest.Context(t), second))
		w.Sees(first, second)
		time.Sleep(time.Until(lost.Add(11 * time.Second))) // A lease that nobody renewed would be over.
		if after := created(t, witness, first); after != before {
			t.Errorf("the record of revision %d was lost, and is now of %d", before, after)
		}
		stop()
		drivertest.Must(t, client.Deregister(drivertest.Context(t), first))
		w.Until("the removal", func(s registry.Snapshot) bool { return s.Len() == 1 })
	}
}

func created(t *testing.T, client *clientv3.Client, instance registration.Instance) int64 {
	t.Helper()
	response, err := client.Get(drivertest.Context(t), keyOf(instance))
	if err != nil || len(response.Kvs) != 1 {
		t.Fatalf("reading the record gave %v, %v", response, err)
	}
	return response.Kvs[0].CreateRevision
}
