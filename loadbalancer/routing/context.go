package routing

import "context"

// wishes is what a context says about its calls. It is copied on every change,
// so that one look-up finds all of it.
type wishes struct {
	chain     label
	lane      label
	laneSet   bool // by WithLane, even to no lane
	splitKey  string
	preferred string
	inbound   inbound
}

type wishesKey struct{}

var noWishes wishes

func wishesOf(ctx context.Context) *wishes {
	if w, ok := ctx.Value(wishesKey{}).(*wishes); ok {
		return w
	}
	return &noWishes
}

func with(ctx context.Context, change func(*wishes)) context.Context {
	w := *wishesOf(ctx)
	change(&w)
	return context.WithValue(ctx, wishesKey{}, &w)
}

// WithSelector makes calls with this context go to instances that the selector
// matches, or else to those of the first fallback that has a usable one. It
// replaces the selectors of the service and its rules, and does not travel to later hops.
// The zero Selector undoes an earlier WithSelector; use [Any] to allow every instance.
func WithSelector(ctx context.Context, selector Selector, fallback ...Selector) context.Context {
	return with(ctx, func(w *wishes) { w.chain = chainOf(selector, fallback) })
}

// WithLane puts calls with this context into a lane, whatever their headers and
// the rules say, and sends the lane header with them. It works whether or not
// lanes are enabled in this process. An empty lane takes them out of any.
func WithLane(ctx context.Context, lane string) context.Context {
	return with(ctx, func(w *wishes) { w.lane, w.laneSet = labelOf(lane), true })
}

// Lane returns the lane given to [WithLane], or else that of the inbound request, or "".
func Lane(ctx context.Context) string {
	w := wishesOf(ctx)
	if w.laneSet {
		return w.lane.String()
	}
	return w.inbound.tags.lane.String()
}

// WithSplitKey names the user behind calls with this context, so that every
// split, in every process, puts that user on the same side each time.
func WithSplitKey(ctx context.Context, key string) context.Context {
	return with(ctx, func(w *wishes) { w.splitKey = key })
}

// WithPreferredInstance makes calls with this context go to the instance with
// this ID, as long as it is usable and routing allows it.
func WithPreferredInstance(ctx context.Context, id string) context.Context {
	return with(ctx, func(w *wishes) { w.preferred = id })
}
