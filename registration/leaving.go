package registration

import (
	"net/url"
	"strings"
)

// HeaderLeaving is the response header by which a draining instance tells callers
// to drop it at once. Its value is [Instance.LeavingMark].
const HeaderLeaving = "Rollcall-Leaving"

// LeavingMark returns the value of [HeaderLeaving]. It names the instance, so that
// a gateway which passes the header on is not taken to be leaving itself.
func (i Instance) LeavingMark() string {
	return url.QueryEscape(i.ID) + " " + url.QueryEscape(i.Addr())
}

// IsNamedBy reports whether a mark is this instance's. The ID or the address will
// do: a static list makes up IDs, and NAT changes addresses.
func (i Instance) IsNamedBy(mark string) bool {
	id, addr, _ := strings.Cut(mark, " ")
	return id != "" && id == url.QueryEscape(i.ID) || addr == url.QueryEscape(i.Addr())
}
