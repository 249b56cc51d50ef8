package registration_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"strings"
	"testing"

	. "github.com/rollcall/rollcall/registration"
)

type (
	text  = map[string]string
	ports = map[string]int
)

func TestNew(t *testing.T) {
	bound := netip.MustParseAddrPort("127.0.0.2:8080")
	for name, c := range map[string]struct {
		cfg     Config
		binding Binding
		want    Instance
	}{
		"the bound address": {
			binding: Binding{Addr: bound, Secure: true, Ports: ports{"grpc": 9090}},
			want:    Instance{ID: "pay-127.0.0.2-8080", Host: "127.0.0.2", Port: 8080, Secure: true, Ports: ports{"grpc": 9090}},
		},
		"every interface, with local peers": {
			binding: Binding{Addr: netip.MustParseAddrPort("[::]:8080"), SameMachine: true},
			want:    Instance{ID: "pay-127.0.0.1-8080", Host: "127.0.0.1", Port: 8080},
		},
		"NAT and a TLS proxy": {
			cfg:     Config{InstanceID: "one", Advertise: Advertise{Host: "pay.example", Port: 443, Secure: new(true)}},
			binding: Binding{Addr: bound, Ports: ports{"grpc": 8080, "admin": 9091}},
			want:    Instance{ID: "one", Host: "pay.example", Port: 443, Secure: true, Ports: ports{"grpc": 443, "admin": 9091}},
		},
		"gRPC alone behind NAT": {
			cfg:     Config{Advertise: Advertise{Ports: ports{"grpc": 30090}}},
			binding: Binding{Addr: bound, Ports: ports{"grpc": 8080}},
			want:    Instance{ID: "pay-127.0.0.2-30090", Host: "127.0.0.2", Port: 30090, Ports: ports{"grpc": 30090}},
		},
		"Spring's keys": {
			cfg:     Config{Metadata: text{"weight": "5", "gRPC_port": "9090", "secure": "true", "zone": "a"}},
			binding: Binding{Addr: bound},
			want: Instance{
				ID: "pay-127.0.0.2-8080", Host: "127.0.0.2", Port: 8080, Secure: true,
				Weight: WeightOf(5), Ports: ports{"grpc": 9090}, Metadata: text{"zone": "a"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.cfg.Service, c.want.Service = "pay", "pay"
			got, err := New(t.Context(), c.cfg, c.binding)
			if err != nil || !got.Equal(c.want) || got.HostReason == "" {
				t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
			}
		})
	}
}

func TestPublicAddress(t *testing.T) {
	cfg := Config{Service: "pay", Advertise: Advertise{Public: PublicAddress{Host: "pay.example", Port: 443, Ports: ports{"grpc": 444}}}}
	private, err := New(t.Context(), cfg, Binding{Addr: netip.MustParseAddrPort("127.0.0.2:80"), Ports: ports{"grpc": 90, "admin": 91}})
	if err != nil {
		t.Fatal(err)
	}
	public := private.Public()
	got := fmt.Sprintln(public.Addr(), public.AddrOf("grpc"), public.AddrOf("admin"), private.AddrOf("grpc"), public.IsNamedBy(private.LeavingMark()))
	if want := "pay.example:443 pay.example:444 pay.example:91 127.0.0.2:90 true\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLeavingMarkNamesOneInstance(t *testing.T) {
	backend, gateway := Instance{ID: "a b\r\n", Host: "h", Port: 1}, Instance{ID: "a", Host: "h", Port: 2}
	mark := backend.LeavingMark()
	if !backend.IsNamedBy(mark) || gateway.IsNamedBy(mark) || (Instance{}).IsNamedBy("") || strings.ContainsAny(mark, "\r\n") {
		t.Errorf("the mark is %q", mark)
	}
}

func TestValidateNamesTheFault(t *testing.T) {
	for want, change := range map[string]func(*Instance){
		`"pay/v2" contains '/'`:   func(i *Instance) { i.Service = "pay/v2" },
		`"pay*" contains '*'`:     func(i *Instance) { i.Service = "pay*" },
		"port 0":                  func(i *Instance) { i.Port = 0 },
		"every interface":         func(i *Instance) { i.Host = "0.0.0.0" },
		`"http://h" is neither`:   func(i *Instance) { i.Host = "http://h" },
		"weight NaN":              func(i *Instance) { i.Weight = WeightOf(math.NaN()) },
		"weight -1":               func(i *Instance) { i.Weight = WeightOf(-1) },
		`"rollcall_x" is reserve`: func(i *Instance) { i.Metadata = text{"rollcall_x": ""} },
		"limit is 65536":          func(i *Instance) { i.Metadata = text{"k": strings.Repeat("x", MaxMetadataBytes)} },
		`"a\x1b" is not printabl`: func(i *Instance) { i.ID = "a\x1b" },
		`port name "A.b"`:         func(i *Instance) { i.Ports = ports{"A.b": 1} },
	} {
		instance := Instance{ID: "one", Service: "user.rpc_V2:1", Host: "::1", Port: 1}
		if err := instance.Validate(); err != nil {
			t.Fatal(err)
		}
		change(&instance)
		if err := instance.Validate(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// These keys are stored in registries, and Java services read them.
func TestFlatMetadata(t *testing.T) {
	for _, c := range []struct {
		instance Instance
		flat     text
	}{
		{Instance{Metadata: text{"a.b": "1.10"}}, text{"a.b": "1.10", "secure": "false"}},
		{Instance{Secure: true, Weight: WeightOf(6)}, text{"secure": "true", "weight": "6"}},
		{Instance{Weight: WeightOf(0)}, text{"secure": "false", "weight": "1", "rollcall_weight": "0"}},
		{Instance{Weight: WeightOf(2.5)}, text{"secure": "false", "weight": "3", "rollcall_weight": "2.5"}},
		{Instance{Ports: ports{"grpc": 1, "admin": 2}}, text{"secure": "false", "gRPC_port": "1", "rollcall_port_admin": "2"}},
	} {
		if got := c.instance.FlatMetadata(); !maps.Equal(got, c.flat) {
			t.Errorf("got %v, want %v", got, c.flat)
		}
		if got := (Instance{}).WithFlatMetadata(c.flat); !got.Equal(c.instance) {
			t.Errorf("%v read back as %+v", c.flat, got)
		}
	}
}

func ExampleNew() {
	stamp := func(order int, value string) Customizer {
		return Customizer{Order: order, Customize: func(instance *Instance) error {
			instance.Metadata["build"] += value
			return nil
		}}
	}
	binding := Binding{Addr: netip.MustParseAddrPort("127.0.0.1:8080")}
	mine, err := New(context.Background(), Config{Service: "orders"}, binding, stamp(2, "-dirty"), stamp(1, "f00d"))
	fmt.Println(mine.ID, mine.URI(), mine.Metadata, err)
	// Output: orders-127.0.0.1-8080 http://127.0.0.1:8080 map[build:f00d-dirty] <nil>
}
