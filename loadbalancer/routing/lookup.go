package routing

import (
	"net/http"
	"strings"
)

// Get returns the first value of the named header, or "".
func (h Header) Get(name string) string {
	if h.grpc {
		name = strings.ToLower(name)
	} else {
		name = http.CanonicalHeaderKey(name)
	}
	value, _ := h.first(headerName{name, name})
	return value
}

// Cookie returns the value of the named cookie, or "".
func (h Header) Cookie(name string) string {
	value, _ := h.cookie(name)
	return value
}
