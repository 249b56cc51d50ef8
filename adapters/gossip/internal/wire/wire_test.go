package wire_test

import (
	"encoding/hex"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

func sample() wire.Message {
	v4 := wire.ID{Addr: netip.MustParseAddrPort("127.0.0.1:7946"), Run: 0xabc}
	v6 := wire.ID{Addr: netip.MustParseAddrPort("[::1]:1"), Run: 1}
	return wire.Message{
		Kind: wire.Sync, From: v4, About: v6, Digest: 7, Flag: true, Service: "pay", Instance: "a",
		Entries: []wire.Entry{
			{ID: v4, Generation: 300, Incarnation: 2, Version: 3, Records: [][]byte{[]byte("{}")}},
			{ID: v4, State: wire.Left, Age: time.Second, Elided: true},
		},
	}
}

// Members of different releases share a cluster, so these bytes must keep their meaning.
const sampleHex = "09" + "067f0000010a1fbc15" + "1200000000000000000000000000000001010001" + "0701" + "03706179" + "0161" + "02" +
	"14067f0000010a1fbc1500ac020203000001027b7d" + "11067f0000010a1fbc1502000000e8070100"

func TestFormatIsFixed(t *testing.T) {
	if got := hex.EncodeToString(sample().Encode()); got != sampleHex {
		t.Errorf("encoded as\n%s, want\n%s", got, sampleHex)
	}
	data, _ := hex.DecodeString(sampleHex + "ffff") // with a field of a later release
	if got, err := wire.Decode(data); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("decoded as %+v, %v", got, err)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := sample().Encode()
	for size := range data {
		if _, err := wire.Decode(data[:size]); err == nil {
			t.Errorf("the first %d bytes were read as a message", size)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := wire.Decode(data)
		if err != nil {
			return
		}
		if again, err := wire.Decode(message.Encode()); err != nil || !reflect.DeepEqual(again, message) {
			t.Errorf("%+v came back as %+v, %v", message, again, err)
		}
	})
}

func FuzzParseID(f *testing.F) {
	f.Add(sample().From.String())
	f.Add(sample().About.String())
	f.Fuzz(func(t *testing.T, name string) {
		id, err := wire.ParseID(name)
		if err != nil {
			return
		}
		if again, err := wire.ParseID(id.String()); err != nil || again != id {
			t.Errorf("%v came back as %v, %v", id, again, err)
		}
	})
}
