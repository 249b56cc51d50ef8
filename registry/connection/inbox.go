package connection

import "sync"

// Inbox carries news from the one reader of a connection to one watch. The reader
// never waits, and a watch that is behind takes all that has come as one batch.
type Inbox[T any] struct {
	filled chan struct{}

	mu    sync.Mutex
	items []T
}

// NewInbox returns an empty inbox.
func NewInbox[T any]() *Inbox[T] { return &Inbox[T]{filled: make(chan struct{}, 1)} }

// Add appends an item.
func (b *Inbox[T]) Add(item T) {
	b.mu.Lock()
	b.items = append(b.items, item)
	b.mu.Unlock()
	select {
	case b.filled <- struct{}{}:
	default:
	}
}

// Filled receives when there may be something to take.
func (b *Inbox[T]) Filled() <-chan struct{} { return b.filled }

// Take empties the inbox.
func (b *Inbox[T]) Take() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	return items
}
