package loadbalancer

import "context"

type callOptionsKey struct{}

// callOptions is all that a context says about its calls, so that a call looks once.
type callOptions struct {
	hashKey    string
	retries    *int
	repeatable bool
}

func optionsOf(ctx context.Context) callOptions {
	options, _ := ctx.Value(callOptionsKey{}).(callOptions)
	return options
}

// WithHashKey gives calls made with the context their key for [ConsistentHash].
func WithHashKey(ctx context.Context, key string) context.Context {
	options := optionsOf(ctx)
	options.hashKey = key
	return context.WithValue(ctx, callOptionsKey{}, options)
}

// WithRetries overrides [Settings.Retries] for calls made with the context.
func WithRetries(ctx context.Context, retries int) context.Context {
	options := optionsOf(ctx)
	options.retries = &retries
	return context.WithValue(ctx, callOptionsKey{}, options)
}

// WithRepeatable declares calls made with the context safe to run twice, even
// at once or out of order, so that they are retried and raced as reads are.
func WithRepeatable(ctx context.Context) context.Context {
	options := optionsOf(ctx)
	options.repeatable = true
	return context.WithValue(ctx, callOptionsKey{}, options)
}
