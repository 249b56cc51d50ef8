package adapters_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

// serveName answers that one name stands for 127.0.0.1, and returns the server's address.
func serveName(t *testing.T, name string) string {
	t.Helper()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	answer := func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.Authoritative = true
		if asked := query.Question[0]; asked.Name == name && asked.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply) // The client may have left.
	}
	started := make(chan struct{})
	server := &dns.Server{PacketConn: packets, Handler: dns.HandlerFunc(answer), NotifyStartedFunc: func() { close(started) }}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return packets.LocalAddr().String()
}

func TestGossipTakesSeedsFrom(t *testing.T) {
	for name, source := range map[string]func(t *testing.T, firstPort int) string{
		"redis": func(t *testing.T, _ int) string { return testserver.Redis(t, testserver.Options{Auth: true}).URL() },
		"dns": func(t *testing.T, firstPort int) string {
			return fmt.Sprintf("dns://%s?suffix=shop.test&port=%d", serveName(t, "rollcall-gossip.shop.test."), firstPort)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const size = 3
			first := testserver.FreePorts(t, size)
			open := registrytest.Opener(fmt.Sprintf("gossip://?bind=127.0.0.1:%d-%d&seeds_from=%s",
				first, first+size-1, url.QueryEscape(source(t, first))), adapters.All()...)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()

			var members []*registry.Registry
			for i := range size {
				member := open(t)
				defer member.Close(context.Background())
				if err := member.Register(ctx, registration.Instance{Service: "pay", Host: "127.0.0.1", Port: 8080 + i}); err != nil {
					t.Fatal(err)
				}
				members = append(members, member)
			}
			for i, member := range members {
				updates, err := member.Watch(ctx, "pay")
				if err != nil {
					t.Fatal(err)
				}
				for snapshot := range updates {
					if snapshot.Len() == size {
						break
					}
				}
				if ctx.Err() != nil {
					t.Fatalf("member %d never saw all %d instances", i, size)
				}
			}
		})
	}
}
