// Package drill runs real server processes under steady traffic, breaks them or their
// registry, and counts the calls that were lost or ran twice.
//
// It knows no library. A [Subject] says how a server is started and how a call is
// made, so that Rollcall and its peers can go through the same drills. A drill
// returns a [Report] and leaves the verdict to its caller. It fails the test only
// if something that it waits for never happens.
package drill

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

// Service is the service ID of every server.
const Service = "inventory"

// Subject is a library under test.
type Subject interface {
	// Server returns a program that registers [Service] and passes each call to an
	// [App]. The drill adds the spec to its environment, and fills in Ready.
	Server(spec ServerSpec) testserver.Command
	// Dial returns a caller of [Service].
	Dial(t testing.TB, spec CallerSpec) Caller
	// Listed asks the registry afresh how many instances of [Service] are up.
	Listed(ctx context.Context, registry string) (int, error)
}

// Caller makes calls. It is safe for concurrent use.
type Caller interface {
	// Call returns nil if an instance ran the call, and an error that wraps
	// [ErrRefused] if the answer was 503 or Unavailable.
	Call(ctx context.Context, call Call) error
	// Close frees the caller.
	Close()
}

// Ejector is a [Caller] that can tell how often it took an instance for faulty.
type Ejector interface{ Ejections() int }

// Protocol is a way to call a server.
type Protocol string

// The protocols.
const (
	HTTP Protocol = "http"
	GRPC Protocol = "grpc"
)

// Kind says whether a call has side effects.
type Kind string

// The kinds: a GET or a gRPC method marked free of side effects, and a POST or an unmarked method.
const (
	Read  Kind = "read"
	Write Kind = "write"
)

// Call is one call. No other in its drill has the same ID.
type Call struct {
	Protocol Protocol
	Kind     Kind
	ID       uint64
}

// ServerSpec describes one server process.
type ServerSpec struct {
	// Registries are the URLs of the registries to be listed in.
	Registries []string
	// Listen holds an address for each protocol of the drill.
	Listen map[Protocol]string
	// Advertise, if set, holds the addresses to register in place of those.
	Advertise map[Protocol]string
	// Version is published as metadata.
	Version string
	// Control is where the [App] is told of faults.
	Control string
	// Ledgers is the folder in which the [App] records calls.
	Ledgers string
	// Work is how long each call takes.
	Work time.Duration
}

// CallerSpec describes one caller.
type CallerSpec struct {
	// Registries are the URLs of the registries to discover from.
	Registries []string
	// CacheDir, if set, is where to keep lists for a start during an outage.
	CacheDir string
}

// Setup holds what all drills take.
type Setup struct {
	Subject Subject
	// Protocols and Kinds are mixed evenly in the traffic.
	Protocols []Protocol
	Kinds     []Kind
	// Rate is the number of calls a second.
	Rate int
	// MaxInFlight, if set, leaves out the calls that fall due while that many wait, or that
	// are a second late. Tests set it, so as not to drive a starved machine further behind.
	MaxInFlight int
	// Deadline is each call's.
	Deadline time.Duration
	// Work is how long a healthy server takes over a call.
	Work time.Duration
	// Hold is how long a fault or an outage lasts.
	Hold time.Duration
}
