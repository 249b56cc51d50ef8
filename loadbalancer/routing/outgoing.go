package routing

import (
	"context"
	"slices"
)

// Outgoing returns the headers to send with the call, as a new map, and true;
// or nil and false, without allocating, if the call's own are right as they are.
// It adds and replaces the routing headers that the route calls for, and strips
// the others. The map suits http.Header or metadata.MD, as the call's header did.
func (r *Router) Outgoing(ctx context.Context, call Call, route Route) (map[string][]string, bool) {
	s, h := r.settings, call.Header
	carried := wishesOf(ctx).inbound.carried
	if len(h.fields) == 0 && route.tags == (tags{}) && carried == nil && s.identity == nil {
		return nil, false
	}
	var room [8]field
	wanted := s.appendHeaders(room[:0], route.tags)
	if s.hasExactly(h, wanted) && !slices.ContainsFunc(carried, h.lacks) {
		return nil, false
	}

	out := Header{fields: make(map[string][]string, len(h.fields)+len(wanted)+len(carried)), grpc: h.grpc}
	for key, values := range h.fields {
		kind := s.kindOf(key)
		if !s.rewrites(kind) {
			out.fields[key] = slices.Clip(values) // so that an append to the copy leaves the original alone
		} else if !s.strip && !s.trusts(kind) && !isWanted(wanted, key, values) {
			r.sayDropped(kind, key)
		}
	}
	for _, fields := range [][]field{wanted, carried} {
		for _, f := range fields {
			if out.lacks(f) {
				out.fields[out.key(f.name)] = []string{f.value}
			}
		}
	}
	return out.fields, true
}

// appendHeaders adds the routing headers that a call with these tags must have.
func (s *settings) appendHeaders(fields []field, t tags) []field {
	if t.lane.isSet() {
		fields = append(fields, field{s.laneHeader, t.lane.String()})
	}
	if t.hint.isSet() {
		fields = append(fields, field{hintHeader, t.hint.String()})
	}
	if t.nepxion.isSet() {
		for slot, value := range t.nepxion.values() {
			if value != "" {
				fields = append(fields, field{nepxionSteering[slot], value})
			}
		}
	}
	return append(fields, s.identity...)
}

// rewrites reports whether headers of this kind go out only as the router writes them.
func (s *settings) rewrites(kind headerKind) bool {
	return kind != ordinaryHeader && (kind != nepxionOther || !s.trustNepxion)
}

// hasExactly reports whether the routing headers in h are the wanted ones and no others.
func (s *settings) hasExactly(h Header, wanted []field) bool {
	for _, f := range wanted {
		if values := h.fields[h.key(f.name)]; len(values) != 1 || values[0] != f.value {
			return false
		}
	}
	if len(h.fields) == len(wanted) {
		return true
	}
	count := 0
	for key := range h.fields {
		if s.rewrites(s.kindOf(key)) {
			count++
		}
	}
	return count == len(wanted)
}

func isWanted(wanted []field, key string, values []string) bool {
	return slices.ContainsFunc(wanted, func(f field) bool { return f.name.is(key) && slices.Contains(values, f.value) })
}

// lacks reports whether the field can and must be added. gRPC fails a whole
// call for one header that is not ASCII, so such a header ends at a gRPC hop.
func (h Header) lacks(f field) bool {
	_, present := h.first(f.name)
	return !present && (!h.grpc || validHeaderName(f.name.lower) && fitsHeader(f.value))
}
