package gossip

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/config"
)

// These only plan: nothing is bound, looked up or dialled.

func TestKeyIsRequiredOffLoopback(t *testing.T) {
	const needsKey, mixes = "same secret key", "cannot be mixed"
	for text, want := range map[string]string{
		`servers: ["127.0.0.1:1-9", localhost, "[::1]:1"]`: "",
		`{seeds_from: "memory://", bind: 127.0.0.1}`:       "",
		`servers: [seed]`:                                   needsKey,
		`servers: [192.0.2.1]`:                              needsKey,
		`multicast: true`:                                   needsKey,
		`seeds_from: "memory://"`:                           needsKey,
		`{servers: [seed], advertise: 192.0.2.1}`:           needsKey,
		`{seeds_from: "memory://", advertise: outside}`:     needsKey,
		`{servers: [127.0.0.1], advertise: outside}`:        mixes,
		`{servers: [127.0.0.1], bind: 0.0.0.0}`:             mixes,
		`{servers: [127.0.0.1], advertise: 192.0.2.1}`:      mixes,
		`{servers: [127.0.0.1], multicast: true}`:           mixes,
		`servers: [127.0.0.1, seed]`:                        mixes,
		`{multicast: true, multicast_group: "127.0.0.1:1"}`: "not an IPv4 multicast",
	} {
		o := defaultOptions()
		if err := config.DecodeYAML("test", []byte(text), &o); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestPortsToTry(t *testing.T) {
	for text, want := range map[string]string{
		`servers: [seed]`:                            "[192.0.2.2:7946]",
		`servers: ["seed:1", "192.0.2.2:5-6"]`:       "[192.0.2.2:5 192.0.2.2:6 192.0.2.2:1]",
		`{servers: [seed], bind: ":8-9"}`:            "[192.0.2.2:8 192.0.2.2:9]",
		`{servers: [seed], advertise: "outside:80"}`: "[192.0.2.2:80]",
		`multicast: true`:                            "[192.0.2.2:7946]",
	} {
		if got := fmt.Sprint(planOf(t, text).candidates(netip.MustParseAddr("192.0.2.2"))); got != want {
			t.Errorf("%s tries %s, want %s", text, got, want)
		}
	}
}

func TestOnlyAnothersAddressMakesAMemberListenEverywhere(t *testing.T) {
	isOwn := func(addr netip.Addr) bool { return addr.String() == "192.0.2.2" }
	for text, want := range map[string]string{
		`{servers: [seed], advertise: 192.0.2.2}`:                     "192.0.2.2",
		`{servers: [seed], advertise: 198.51.100.1}`:                  "0.0.0.0",
		`{servers: [seed], advertise: "2001:db8::1"}`:                 "::",
		`{servers: [seed], advertise: 198.51.100.1, bind: 192.0.2.2}`: "192.0.2.2",
		`{servers: [127.0.0.1], advertise: 127.0.0.2}`:                "127.0.0.2",
		`{servers: [127.0.0.1], advertise: ":80", bind: ":81"}`:       "127.0.0.1",
	} {
		if local, _, err := planOf(t, text).hosts(t.Context(), isOwn); err != nil || local.String() != want {
			t.Errorf("%s listens on %s (%v), want %s", text, local, err, want)
		}
	}
}

func planOf(t *testing.T, text string) plan {
	t.Helper()
	o := defaultOptions()
	o.Key = config.NewSecret(oldKey)
	if err := config.DecodeYAML("test", []byte(text), &o); err != nil {
		t.Fatal(err)
	}
	p, _ := o.plan() // Decoding has checked it.
	return p
}

func FuzzParseEndpoint(f *testing.F) {
	for _, text := range []string{"seed", "[::1]:1-9", ":65535", "::1", "a:1-2-3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := parseEndpoint(text)
		if err == nil && (len(e.ports) > maxSeeds || len(e.ports) > 0 && e.ports[0] == 0 || strings.ContainsAny(e.host, "/@ ")) {
			t.Errorf("%q was read as %+v", text, e)
		}
	})
}
