package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// Limits on what [Decode] reads.
const (
	MaxEntries = 20_000 // in a message
	MaxRecords = 1000   // in an entry
)

// ErrMalformed means that the bytes are no message.
var ErrMalformed = errors.New("malformed gossip message")

// Encode returns the message's bytes.
func (m Message) Encode() []byte {
	b := binary.AppendUvarint(make([]byte, 0, 64), uint64(m.Kind))
	b = appendID(appendID(b, m.From), m.About)
	b = appendFlag(binary.AppendUvarint(b, m.Digest), m.Flag)
	b = appendBytes(appendBytes(b, []byte(m.Service)), []byte(m.Instance))
	b = binary.AppendUvarint(b, uint64(len(m.Entries)))
	var scratch []byte
	for _, entry := range m.Entries {
		scratch = appendEntry(scratch[:0], entry)
		b = appendBytes(b, scratch)
	}
	return b
}

func appendEntry(b []byte, e Entry) []byte {
	b = appendID(b, e.ID)
	for _, number := range [...]uint64{uint64(e.State), e.Generation, e.Incarnation, e.Version, uint64(e.Age.Milliseconds())} {
		b = binary.AppendUvarint(b, number)
	}
	b = binary.AppendUvarint(appendFlag(b, e.Elided), uint64(len(e.Records)))
	for _, record := range e.Records {
		b = appendBytes(b, record)
	}
	return b
}

func appendID(b []byte, id ID) []byte {
	if id.IsZero() {
		return append(b, 0)
	}
	addr, _ := id.Addr.MarshalBinary() // It cannot fail.
	return binary.AppendUvarint(appendBytes(b, addr), id.Run)
}

func appendBytes(b, data []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

// Decode reads a message. Its records point into data.
func Decode(data []byte) (Message, error) {
	r := reader{rest: data}
	m := Message{
		Kind: Kind(r.number(math.MaxUint8)), From: r.id(), About: r.id(),
		Digest: r.number(math.MaxUint64), Flag: r.flag(),
		Service: string(r.bytes()), Instance: string(r.bytes()),
	}
	for count := r.number(MaxEntries); count > 0 && !r.failed; count-- {
		entry, ok := decodeEntry(r.bytes())
		r.require(ok)
		m.Entries = append(m.Entries, entry)
	}
	if r.failed || m.From.IsZero() {
		return Message{}, ErrMalformed
	}
	return m, nil
}

func decodeEntry(data []byte) (Entry, bool) {
	const maxCounter = math.MaxInt64 // leaves room to count on
	r := reader{rest: data}
	e := Entry{
		ID: r.id(), State: State(r.number(uint64(Left))),
		Generation: r.number(maxCounter), Incarnation: r.number(maxCounter), Version: r.number(maxCounter),
		Age: time.Duration(r.number(math.MaxUint32)) * time.Millisecond, Elided: r.flag(),
	}
	for count := r.number(MaxRecords); count > 0 && !r.failed; count-- {
		e.Records = append(e.Records, r.bytes())
	}
	return e, !r.failed && !e.ID.IsZero()
}

// reader yields zeros from its first failure on.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(holds bool) bool {
	r.failed = r.failed || !holds
	return !r.failed
}

func (r *reader) number(limit uint64) uint64 {
	number, size := binary.Uvarint(r.rest)
	if !r.require(size > 0 && number <= limit) {
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

func (r *reader) flag() bool { return r.number(1) == 1 }

func (r *reader) bytes() []byte {
	size := r.number(math.MaxInt32)
	if !r.require(size <= uint64(len(r.rest))) {
		return nil
	}
	data := r.rest[:size:size]
	r.rest = r.rest[size:]
	return data
}

func (r *reader) id() (id ID) {
	if addr := r.bytes(); len(addr) > 0 {
		r.require(id.Addr.UnmarshalBinary(addr) == nil && id.Addr.IsValid() && id.Addr.Addr().Zone() == "")
		id.Run = r.number(math.MaxUint64)
	}
	return id
}
