// Package replay lets a stream that can be read once be sent again, by
// remembering its beginning.
package replay

import (
	"errors"
	"io"
	"sync"
)

// Limit is how much of a stream is remembered.
const Limit = 64 << 10

// ErrGone means that the beginning of the stream is no longer at hand.
var ErrGone = errors.New("the request body cannot be sent again")

// Body hands out readers that each see the whole stream. It closes the source
// when it has been released and its readers are closed.
type Body struct {
	source  io.ReadCloser
	reading sync.Mutex // held while the source is read

	mu       sync.Mutex
	head     []byte // all that was read, unless spoiled
	read     int64
	end      error // what the source ended with
	spoiled  bool
	users    int // open readers, and the owner until Release
	released bool
	closed   bool
}

// New takes over the source.
func New(source io.ReadCloser) *Body { return &Body{source: source, users: 1} }

// Whole reports whether a new reader would see the whole stream.
func (b *Body) Whole() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.spoiled
}

// Failed reports whether reading the source went wrong, other than by being closed.
func (b *Body) Failed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.end != nil && !errors.Is(b.end, io.EOF) && !b.closed
}

// Open returns a reader from the beginning. It has the form of an HTTP request's GetBody.
func (b *Body) Open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spoiled || b.released {
		return nil, ErrGone
	}
	b.users++
	return &reader{body: b}, nil
}

// Release says that no more readers will be opened.
func (b *Body) Release() {
	b.mu.Lock()
	b.released = true
	b.leave(false)
}

// leave drops a user and unlocks b.mu. It closes the source after the last, or to end a blocked read.
func (b *Body) leave(interrupt bool) {
	b.users--
	closing := !b.closed && (b.users == 0 || interrupt)
	if closing {
		b.closed, b.spoiled = true, true
	}
	b.mu.Unlock()
	if closing {
		_ = b.source.Close() // As in net/http, nobody is left to tell.
	}
}

type reader struct {
	body    *Body
	offset  int64 // these three are guarded by body.mu
	blocked bool
	closed  bool
}

func (r *reader) Read(p []byte) (int, error) {
	b := r.body
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case r.closed:
		return 0, io.ErrClosedPipe
	case r.offset < int64(len(b.head)):
		n := copy(p, b.head[r.offset:])
		r.offset += int64(n)
		return n, nil
	case r.offset < b.read:
		return 0, ErrGone
	case b.end != nil:
		return 0, b.end
	}
	r.blocked = true
	b.mu.Unlock()
	n, err := b.source.Read(p)
	b.mu.Lock()
	r.blocked = false
	b.read += int64(n)
	r.offset, b.end = b.read, err
	b.spoiled = b.spoiled || b.released || b.read > Limit || err != nil && err != io.EOF
	if !b.spoiled {
		b.head = append(b.head, p[:n]...)
	}
	return n, err
}

func (r *reader) Close() error {
	r.body.mu.Lock()
	if r.closed {
		r.body.mu.Unlock()
		return nil
	}
	r.closed = true
	r.body.leave(r.blocked)
	return nil
}
