package transport

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

func sealerOf(t testing.TB, cluster, secret, name string) *sealer {
	keys, err := NewKeyring(cluster, secret)
	if err != nil {
		t.Fatal(err)
	}
	return newSealer(keys, name)
}

func opens(s *sealer, packet []byte) bool {
	_, _, ok := s.open(packet)
	return ok
}

func TestPacketOpensOnceAndOnlyForItsReceiver(t *testing.T) {
	packet := sealerOf(t, "shop", "key", "a").seal([]byte("news"), "b")
	for name, other := range map[string]*sealer{
		"member":  sealerOf(t, "shop", "key", "c"),
		"key":     sealerOf(t, "shop", "other", "b"),
		"cluster": sealerOf(t, "other", "key", "b"),
	} {
		if opens(other, packet) {
			t.Errorf("another %s opened it", name)
		}
	}
	receiver := sealerOf(t, "shop", "key", "b")
	if opens(receiver, append([]byte{formAnyone}, packet[1:]...)) {
		t.Error("it opened as a greeting")
	}
	if payload, named, ok := receiver.open(packet); !ok || !named || string(payload) != "news" {
		t.Errorf("got %q, %t, %t", payload, named, ok)
	}
	if opens(receiver, packet) {
		t.Error("it opened twice")
	}
}

func TestPacketsMayOvertakeEachOther(t *testing.T) {
	sender, receiver := sealerOf(t, "shop", "key", "a"), sealerOf(t, "shop", "key", "b")
	var packets [][]byte
	for range 100 {
		packets = append(packets, sender.seal([]byte("news"), "b"))
	}
	for _, first := range []bool{true, false} {
		for i := range packets {
			if at := i ^ 3; opens(receiver, packets[at]) != first {
				t.Fatalf("packet %d: want it opened the first time only", at)
			}
		}
	}
}

func TestMemoryOfSendersIsBounded(t *testing.T) {
	s := sealerOf(t, "shop", "key", "b")
	sender := func(i int) senderID { return senderID{byte(i), byte(i >> 8)} }
	const count = 3*sendersKept + 1
	for i := range count {
		s.isNew(sender(i), 1)
	}
	if kept := len(s.recent) + len(s.former); kept > 2*sendersKept || s.isNew(sender(count-sendersKept), 1) {
		t.Errorf("%d senders are kept, and the last %d should be among them", kept, sendersKept)
	}
}

func TestLoopbackMemberStaysOnLoopback(t *testing.T) {
	self := wire.ID{Addr: netip.MustParseAddrPort("127.0.0.1:1"), Run: 1}
	host := new(simnet.Network).Listen(self.Addr)
	transport := New(self, sealerOf(t, "shop", "", "").keys, Sockets{host, host, host.Dial})
	defer host.Close()
	away := netip.MustParseAddrPort("192.0.2.1:1") // on the network in memory
	transport.Greet(away, wire.Message{Kind: wire.Hello, From: self})
	if _, err := transport.Identify(t.Context(), away); !errors.Is(err, errOffLoopback) || host.Sent() > 0 {
		t.Errorf("got %v, and %d bytes were sent", err, host.Sent())
	}
}

func FuzzOpen(f *testing.F) {
	receiver := sealerOf(f, "shop", "key", "b")
	f.Add(sealerOf(f, "shop", "key", "a").seal([]byte("news"), "b"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if payload, _, ok := receiver.open(packet); ok && string(payload) != "news" {
			t.Errorf("a packet that nobody sealed opened as %q", payload)
		}
	})
}

func FuzzRead(f *testing.F) {
	var frame bytes.Buffer
	if err := Write(&frame, wire.Message{Kind: wire.Link, From: wire.ID{Addr: netip.MustParseAddrPort("127.0.0.1:1")}}); err != nil {
		f.Fatal(err)
	}
	f.Add(frame.Bytes())
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		if message, err := Read(bytes.NewReader(data)); err == nil && message.From.IsZero() {
			t.Errorf("read %+v, which is from nobody", message)
		}
	})
}
