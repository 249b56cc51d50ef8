package deadline

import (
	"context"
	"time"
)

// LateAnswer is how long [ForWrite] waits for an answer after its caller gave up.
const LateAnswer = time.Second

// ForWrite returns a context that ends [LateAnswer] after ctx. It is for a request
// that changes something: cut short, that could take effect after the next one.
func ForWrite(ctx context.Context) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(LateAnswer, cancel) })
	return patient, func() {
		detach()
		cancel()
	}
}
