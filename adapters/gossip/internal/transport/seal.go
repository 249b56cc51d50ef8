package transport

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// A packet is one byte for its form, a nonce, and the sealed payload. The nonce is
// the sender's random ID and a counter. The seal also covers the receiver's name,
// which no other run shares, so a copy is refused everywhere: by its receiver for
// the counter, and by all others for the name.
const (
	formNamed  = 1 // for one member
	formAnyone = 2 // for whichever member is there

	senderSize = 16
	headerSize = 1 + chacha20poly1305.NonceSizeX

	// Overhead is how many bytes sealing adds to a packet.
	Overhead = headerSize + chacha20poly1305.Overhead
)

// sendersKept is the least number of recent senders whose counters are remembered.
const sendersKept = 8192

type senderID [senderSize]byte

// counters are the highest that were accepted from a sender, in rising order.
// Keeping several lets packets overtake each other.
type counters [8]uint64

type sealer struct {
	keys   *Keyring
	name   []byte
	sender senderID
	sent   atomic.Uint64

	mu             sync.Mutex
	recent, former map[senderID]counters
}

func newSealer(keys *Keyring, name string) *sealer {
	s := &sealer{keys: keys, name: []byte(name), recent: map[senderID]counters{}}
	_, _ = rand.Read(s.sender[:]) // It never fails.
	return s
}

// seal returns a packet for the named member, or for anyone if the name is empty.
func (s *sealer) seal(payload []byte, to string) []byte {
	form := byte(formNamed)
	if to == "" {
		form = formAnyone
	}
	packet := append(make([]byte, 0, Overhead+len(payload)), form)
	packet = binary.BigEndian.AppendUint64(append(packet, s.sender[:]...), s.sent.Add(1))
	return (*s.keys.keys.Load())[0].packets.Seal(packet, packet[1:], payload, []byte(to))
}

// open returns the payload of a packet that is genuine, new and meant for this member.
func (s *sealer) open(packet []byte) (payload []byte, named, ok bool) {
	if len(packet) <= Overhead || packet[0] != formNamed && packet[0] != formAnyone {
		return nil, false, false
	}
	var to []byte
	if named = packet[0] == formNamed; named {
		to = s.name
	}
	nonce := packet[1:headerSize]
	for _, k := range *s.keys.keys.Load() {
		if payload, err := k.packets.Open(nil, nonce, packet[headerSize:], to); err == nil {
			return payload, named, s.isNew(senderID(nonce), binary.BigEndian.Uint64(nonce[senderSize:]))
		}
	}
	return nil, false, false
}

func (s *sealer) isNew(sender senderID, counter uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, known := s.recent[sender]
	if !known {
		seen = s.former[sender]
	}
	at, repeated := slices.BinarySearch(seen[:], counter)
	if repeated || at == 0 {
		return false
	}
	copy(seen[:], seen[1:at])
	seen[at-1] = counter
	if !known && len(s.recent) == sendersKept {
		s.recent, s.former = map[senderID]counters{}, s.recent
	}
	s.recent[sender] = seen
	return true
}
