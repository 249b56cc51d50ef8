// Package wire is the format of the messages that members add to memberlist's.
//
// Numbers are unsigned varints, and bytes follow their length. A message and each
// entry in it may end in bytes that a reader does not know, and a reader ignores
// kinds that it does not know, so later releases can add both.
package wire

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// ID names one run of a member. A restart has a new one, even at the same address.
type ID struct {
	Addr netip.AddrPort
	Run  uint64 // random
}

// String returns the member's name, which [ParseID] reads.
func (id ID) String() string { return id.Addr.String() + "#" + strconv.FormatUint(id.Run, 16) }

// IsZero reports whether the ID names nobody.
func (id ID) IsZero() bool { return id == ID{} }

// Compare orders members at random, and in the same way everywhere.
func (id ID) Compare(other ID) int {
	if id.Run != other.Run {
		return cmp.Compare(id.Run, other.Run)
	}
	return id.Addr.Compare(other.Addr)
}

// ParseID reads a member's name.
func ParseID(name string) (ID, error) {
	addrText, runText, _ := strings.Cut(name, "#")
	addr, addrErr := netip.ParseAddrPort(addrText)
	run, runErr := strconv.ParseUint(runText, 16, 64)
	if addrErr != nil || runErr != nil {
		return ID{}, fmt.Errorf("%.80q is not a member's name", name)
	}
	return ID{addr, run}, nil
}

// State is what an entry says of its member.
type State uint8

// The states. An entry that is not alive is a tombstone.
const (
	Alive State = iota
	Dead        // until the member answers with a higher incarnation
	Left        // for good
)

// Entry is all that one member publishes, or its tombstone.
type Entry struct {
	ID    ID
	State State
	// Generation is higher for a member that started later.
	Generation uint64
	// Incarnation goes up when the member denies its death.
	Incarnation uint64
	// Version goes up with every change that the member makes, a denial included.
	Version uint64
	// Age is that of a tombstone, so that passing it on does not renew it.
	Age time.Duration
	// Elided says that the records were too large to send along, and must be fetched.
	Elided bool
	// Records are the member's instances, in the format of package record.
	Records [][]byte
}

// Kind says what a message is for.
type Kind uint8

// The kinds. Their numbers are part of the format.
const (
	Hello  Kind = iota + 1 // "I exist", to a seed, a lost member or a multicast group
	Ping                   // asks for a Pong, on behalf of About if that is set
	Pong                   // repeats the Ping's About, and carries Digest
	Ask                    // asks a witness to ping About
	Asked                  // the witness has heard the Ask
	Vouch                  // About has answered the witness
	Accuse                 // Entries is the receiver's own tombstone
	News                   // Entries have changed
	Sync                   // Entries is all that the sender knows; Flag says that it has the whole state
	Link                   // opens a stream that stays silent until one side ends
	Fetch                  // asks on a stream for News of About, with its records
	Mark                   // asks on a stream to take Service's Instance out of service, if Flag, or back in
)

// Message is a packet, a request or a reply. Each kind uses some of the fields.
type Message struct {
	Kind              Kind
	From, About       ID
	Digest            uint64
	Flag              bool
	Service, Instance string
	Entries           []Entry
}
