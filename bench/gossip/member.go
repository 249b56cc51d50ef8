//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// The implementations.
const rollcall, stock = "rollcall", "memberlist"

// gone is the value that a member reports for one that left its view.
const gone = -1

// report tells the trial that this member now sees a host with a value.
func report(host, value string) {
	fmt.Println(time.Now().UnixNano(), host, cmp.Or(value, "0"))
}

// runMember joins once its network is ready, which a first line of input says, and
// publishes each further line as its value.
func runMember(implementation, host string) error {
	lines := bufio.NewScanner(os.Stdin)
	if !lines.Scan() {
		return lines.Err()
	}
	join := joinRollcall
	if implementation == stock {
		join = joinStock
	}
	publish, err := join(host)
	for err == nil && lines.Scan() {
		err = publish(lines.Text())
	}
	return err
}

func joinRollcall(host string) (publish func(string) error, err error) {
	ctx := context.Background()
	url := fmt.Sprintf("gossip://%s?bind=%s&key=only-for-this-benchmark", hostNumbered(1), host)
	r, err := registry.Open(ctx, registry.Config{URL: url}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, gossip.Backend)
	if err != nil {
		return nil, err
	}
	cluster, err := gossip.ClusterOf(r)
	if err != nil {
		return nil, err
	}
	events, err := cluster.Events(ctx)
	if err != nil {
		return nil, err
	}
	go func() {
		for event := range events {
			switch host := event.Member.Addr.Addr().String(); {
			case event.Kind == gossip.Dead || event.Kind == gossip.Leave:
				report(host, fmt.Sprint(gone))
			case len(event.Member.Instances) > 0:
				report(host, event.Member.Instances[0].Metadata["value"])
			}
		}
	}()
	publish = func(value string) error {
		return r.Register(ctx, registration.Instance{Service: "bench", Host: host, Port: 8080, Metadata: map[string]string{"value": value}})
	}
	return publish, publish("0")
}

func joinStock(host string) (publish func(string) error, err error) {
	hooks := &stockHooks{}
	hooks.meta.Store(new("0"))
	config := memberlist.DefaultLANConfig()
	config.Name, config.BindAddr, config.LogOutput = host, host, io.Discard
	config.Delegate, config.Events = hooks, hooks
	list, err := memberlist.Create(config)
	if err != nil {
		return nil, err
	}
	if host != hostNumbered(1) {
		_, err = list.Join([]string{hostNumbered(1)})
	}
	return func(value string) error {
		hooks.meta.Store(&value)
		_ = list.UpdateNode(time.Nanosecond) // It queues the change, and then times out waiting for gossip.
		return nil
	}, err
}

// stockHooks carries the value in memberlist's own meta.
type stockHooks struct{ meta atomic.Pointer[string] }

func (h *stockHooks) NodeMeta(int) []byte           { return []byte(*h.meta.Load()) }
func (*stockHooks) NotifyJoin(n *memberlist.Node)   { report(n.Name, string(n.Meta)) }
func (*stockHooks) NotifyUpdate(n *memberlist.Node) { report(n.Name, string(n.Meta)) }
func (*stockHooks) NotifyLeave(n *memberlist.Node)  { report(n.Name, fmt.Sprint(gone)) }
func (*stockHooks) NotifyMsg([]byte)                {}
func (*stockHooks) GetBroadcasts(int, int) [][]byte { return nil }
func (*stockHooks) LocalState(bool) []byte          { return nil }
func (*stockHooks) MergeRemoteState([]byte, bool)   {}
