package routing

import (
	"net/http"
	"net/url"
	"strings"
)

// Call is what routing may know about one outgoing call.
type Call struct {
	// Service is the service ID, as under the services key of the config.
	Service string
	// Header is only read.
	Header Header
	// Path is the URL's path, or gRPC's full method name.
	Path string
	// RawQuery is the URL's query, still encoded.
	RawQuery string
}

// Header is a view of HTTP headers or of gRPC metadata. The zero value is empty HTTP headers.
type Header struct {
	fields map[string][]string
	grpc   bool
}

// HTTPHeader returns a view of h, which may be nil.
func HTTPHeader(h http.Header) Header { return Header{fields: h} }

// GRPCHeader returns a view of a metadata.MD, whose keys are lower case. It may be nil.
func GRPCHeader(md map[string][]string) Header { return Header{fields: md, grpc: true} }

// Fields returns the map that the view is of.
func (h Header) Fields() map[string][]string { return h.fields }

// Key returns a header's name as that map spells it.
func (h Header) Key(name string) string {
	if h.grpc {
		return strings.ToLower(name)
	}
	return http.CanonicalHeaderKey(name)
}

// Get returns the first value of the named header, or "".
func (h Header) Get(name string) string {
	key := h.Key(name)
	value, _ := h.first(headerName{key, key})
	return value
}

// Cookie returns the value of the named cookie, or "".
func (h Header) Cookie(name string) string {
	value, _ := h.cookie(name)
	return value
}

// headerName holds both spellings, so that no call has to convert one.
type headerName struct{ canonical, lower string }

func headerNameOf(name string) headerName {
	return headerName{canonical: http.CanonicalHeaderKey(name), lower: strings.ToLower(name)}
}

func (n headerName) is(key string) bool {
	return len(key) == len(n.lower) && strings.EqualFold(key, n.lower)
}

func (h Header) key(name headerName) string {
	if h.grpc {
		return name.lower
	}
	return name.canonical
}

func (h Header) first(name headerName) (string, bool) {
	if values := h.fields[h.key(name)]; len(values) > 0 {
		return values[0], true
	}
	return "", false
}

// cookie finds one cookie without parsing, and so allocating, all the others.
func (h Header) cookie(name string) (string, bool) {
	for _, line := range h.fields[h.key(headerName{"Cookie", "cookie"})] {
		for pair := range strings.SplitSeq(line, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); key == name {
				return strings.Trim(value, `"`), true
			}
		}
	}
	return "", false
}

// queryValue finds one parameter, and allocates only to undo escapes.
func queryValue(rawQuery, name string) (string, bool) {
	for pair := range strings.SplitSeq(rawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if key, err := url.QueryUnescape(key); err != nil || key != name {
			continue
		}
		if value, err := url.QueryUnescape(value); err == nil {
			return value, true
		}
	}
	return "", false
}

// fitsHeader reports whether both HTTP and gRPC can carry the text as a value.
func fitsHeader(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// validHeaderName reports whether both HTTP and gRPC can carry the name.
func validHeaderName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}
