package dns_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"strings"
	"testing"

	wire "github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/dns"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newZone(t testing.TB) *zone {
	z, err := startZone(testserver.FreeAddr(t))
	must(t, err)
	t.Cleanup(z.stop)
	return z
}

func open(t testing.TB, servers, query string) *registry.Registry {
	t.Helper()
	client, err := registry.Open(t.Context(), registry.Config{URL: "dns://" + servers + "?interval=20ms&" + query}, registry.Options{}, dns.Backend)
	must(t, err)
	t.Cleanup(func() { must(t, client.Close(context.Background())) })
	return client
}

func expect(t *testing.T, client *registry.Registry, want ...string) {
	t.Helper()
	instances, err := client.List(t.Context(), "pay")
	must(t, err)
	var got []string
	for _, i := range instances {
		got = append(got, fmt.Sprint(i.URI(), " ", i.Weight, " ", i.Status))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	for _, srv := range []bool{false, true} {
		t.Run(fmt.Sprint("srv=", srv), func(t *testing.T) {
			z := newZone(t)
			registrytest.Run(t, registrytest.Harness{
				Open: registrytest.Opener(fmt.Sprintf("dns://%s?suffix=test&interval=20ms&srv=%t", z.addr, srv), dns.Backend),
				Seed: func(_ *testing.T, service string, instances []registration.Instance) {
					var records []string
					for _, instance := range instances {
						z.set(instance.Host+".pod.test.", "A "+instance.Host)
						records = append(records, "A "+instance.Host, fmt.Sprintf("SRV 0 0 %d %s.pod.test.", instance.Port, instance.Host))
					}
					z.set(service+".test.", records...)
				},
				Cannot: registrytest.Limits{ListServices: true},
			})
		})
	}
}

func TestAddresses(t *testing.T) {
	z := newZone(t)
	z.set("pay.shop.test.", "A 127.0.1.1", "AAAA ::1")
	expect(t, open(t, z.addr, "suffix=shop.test"), "http://127.0.1.1:80 1 UP", "http://[::1]:80 1 UP")
	expect(t, open(t, z.addr, "suffix=shop.test&family=ipv4&secure=true"), "https://127.0.1.1:443 1 UP")
	expect(t, open(t, z.addr, "name={service}.shop.test&family=ipv6&port=81"), "http://[::1]:81 1 UP")
	expect(t, open(t, z.addr, "suffix=other.test"))
}

func TestSRV(t *testing.T) {
	const name, query = "_http._tcp.pay.test.", "name=_http._tcp.{service}.test"
	z := newZone(t)
	z.set("a.test.", "A 127.0.1.1")
	z.set("b.test.", "A 127.0.1.2", "A 127.0.1.3")
	client := open(t, z.addr, query)

	z.set(name, "SRV 1 1 1 gone.test.", "SRV 10 6 1 a.test.", "SRV 10 0 2 a.test.", "SRV 10 4 1 b.test.", "SRV 20 0 3 a.test.")
	expect(t, client, "http://127.0.1.1:1 6 UP", "http://127.0.1.1:2 0.01 UP", "http://127.0.1.1:3 1 OUT_OF_SERVICE",
		"http://127.0.1.2:1 2 UP", "http://127.0.1.3:1 2 UP")

	z.set(name, "SRV 10 5 1 a.test.", "SRV 20 0 2 b.test.")
	expect(t, open(t, z.addr, query+"&keep_names=true&all_priorities=true"), "http://a.test:1 5 UP", "http://b.test:2 1 UP")

	z.set(name, "SRV 0 0 0 .")
	expect(t, client)
}

func fill(z *zone, size int) {
	var records []string
	for i := range size {
		host := fmt.Sprintf("127.1.%d.%d", i/250, i%250+1)
		z.set(fmt.Sprintf("p%d.test.", i), "A "+host)
		records = append(records, "A "+host, fmt.Sprintf("SRV 0 0 80 p%d.test.", i))
	}
	z.set("pay.test.", records...)
}

func TestListTooLongForUDP(t *testing.T) {
	z := newZone(t)
	fill(z, 200)
	for _, query := range []string{"suffix=test", "suffix=test&srv=true"} {
		if instances, err := open(t, z.addr, query).List(t.Context(), "pay"); err != nil || len(instances) != 200 {
			t.Errorf("%s gave %d instances, %v", query, len(instances), err)
		}
	}
}

func TestFailureKeepsTheLastList(t *testing.T) {
	for name, c := range map[string]struct {
		query string
		fault func(*zone)
	}{
		"server failure":     {"", func(z *zone) { z.fail(wire.TypeA, wire.RcodeServerFailure) }},
		"one family refused": {"", func(z *zone) { z.fail(wire.TypeAAAA, wire.RcodeRefused) }},
		"server gone":        {"", (*zone).stop},
		"SRV failure":        {"&srv=true", func(z *zone) { z.fail(wire.TypeSRV, wire.RcodeServerFailure) }},
		"SRV target failure": {"&srv=true", func(z *zone) { z.fail(wire.TypeA, wire.RcodeServerFailure) }},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t)
			z.set("pay.test.", "A 127.0.1.1", "AAAA ::1", "SRV 0 0 80 pay.test.")
			updates, err := open(t, z.addr, "suffix=test"+c.query).Watch(t.Context(), "pay")
			must(t, err)
			<-updates
			c.fault(z)
			if after := <-updates; after.Len() != 2 || after.Err == nil || !strings.Contains(after.Err.Error(), "on "+z.addr) {
				t.Errorf("got %v, %v", after.Instances(), after.Err)
			}
		})
	}
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	z := newZone(t)
	z.set("pay.test.", "A 127.0.1.1", "SRV 0 1 80 pay.test.")
	client := open(t, silent.LocalAddr().String()+","+z.addr, "suffix=test&srv=true")

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _, _ = silent.ReadFrom(make([]byte, 512))
		cancel()
	}()
	if _, err := client.List(ctx, "pay"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled look-up gave %v", err)
	}
	expect(t, client, "http://127.0.1.1:80 1 UP")
}

func TestBadConfig(t *testing.T) {
	for query, want := range map[string]string{
		"name=pay.test":           "{service}",
		"name={service}.{ns}":     "not a domain name",
		"suffix=a..test":          "not a domain name",
		"name={service}&suffix=a": "not both",
		"srv=true&port=80":        "ports of their own",
		"keep_names=true":         "need srv",
		"port=70000":              "70000",
		"family=4":                "ipv4",
		"interval=0s":             "at least",
	} {
		_, err := registry.Open(t.Context(), registry.Config{URL: "dns://127.0.0.1?" + query}, registry.Options{}, dns.Backend)
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", query, err, want)
		}
	}
}

func BenchmarkList(b *testing.B) {
	for _, size := range []int{3, 1000} {
		for _, srv := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d instances, srv=%t", size, srv), func(b *testing.B) {
				z := newZone(b)
				fill(z, size)
				client := open(b, z.addr, fmt.Sprint("suffix=test&srv=", srv))
				for b.Loop() {
					_, err := client.List(b.Context(), "pay")
					must(b, err)
				}
			})
		}
	}
}

func Example() {
	server, err := startZone("127.0.0.1:0") // stands in for the cluster's DNS
	if err != nil {
		log.Print(err)
		return
	}
	defer server.stop()
	server.set("inventory.shop.svc.cluster.local.", "A 10.0.0.1", "A 10.0.0.2")

	ctx := context.Background()
	cfg := registry.Config{URL: "dns://" + server.addr + "?suffix=shop.svc.cluster.local&port=8080"}
	client, err := registry.Open(ctx, cfg, registry.Options{}, dns.Backend)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close(ctx)

	instances, _ := client.Instances(ctx, "inventory")
	for _, instance := range instances {
		fmt.Println(instance.URI())
	}
	// Output:
	// http://10.0.0.1:8080
	// http://10.0.0.2:8080
}
