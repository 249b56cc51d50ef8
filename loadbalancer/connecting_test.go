package loadbalancer_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

func TestConnectingCallLeavesAFrozenInstanceOnlyForOneOnItsRoute(t *testing.T) {
	for lane, moves := range map[string]bool{"gray": false, "base": true} {
		for _, method := range []string{"GET", "POST"} {
			t.Run(lane+" "+method, func(t *testing.T) {
				bubble(t, func(t *testing.T) {
					f := startFleet(t, loadbalancer.Settings{}, 2)
					frozen, sibling := f.members[0], f.members[1]
					f.set(service, frozen.Instance, named(sibling.ID, "lane="+lane))
					thaw := time.Now().Add(time.Second)
					client := f.NewTransport(loadbalancer.TransportOptions{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
						if addr == frozen.Addr() {
							select {
							case <-time.After(time.Until(thaw)):
							case <-ctx.Done():
								return nil, ctx.Err()
							}
						}
						return f.dial(ctx, network, addr)
					}}).Client()
					_, err := send(client, request(preferring(frozen.ID), method, "http://inventory/", strings.NewReader("order")))
					if moved := sibling.calls.Load() == 1; err != nil || moved != moves || frozen.calls.Load()+sibling.calls.Load() != 1 {
						t.Errorf("it got %d calls and its sibling %d, error %v", frozen.calls.Load(), sibling.calls.Load(), err)
					}
				})
			})
		}
	}
}
