package routing

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unique"

	"github.com/rollcall/rollcall/registration"
)

// Spring Cloud LoadBalancer's names.
const (
	hintKey       = "hint"
	apiVersionKey = "API_VERSION"
)

var hintHeader = headerNameOf("X-SC-LB-Hint")

func hintFilter(hint string) filter {
	return filter{name: "hint", asked: "hint " + shown(hint), keys: []string{hintKey},
		keeps: func(i *registration.Instance) bool { return i.Metadata[hintKey] == hint }}
}

// apiVersion is major, minor and patch. As in Spring, v2 and 2.0.0 are the same.
type apiVersion [3]uint32

func parseAPIVersion(text string) (version apiVersion, ok bool) {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return r < '0' || r > '9' })
	for i, more := 0, true; more; i++ {
		var digits string
		digits, text, more = strings.Cut(text, ".")
		if i == len(version) || digits == "" {
			return apiVersion{}, false
		}
		number, err := strconv.ParseUint(digits, 10, 31)
		if err != nil {
			return apiVersion{}, false
		}
		version[i] = uint32(number)
	}
	return version, true
}

func apiVersionFilter(asked unique.Handle[apiVersion]) filter {
	f := filter{name: "API version", keys: []string{apiVersionKey}}
	if asked == (unique.Handle[apiVersion]{}) {
		f.asked, f.keeps = "a call without a valid API version", func(*registration.Instance) bool { return false }
		return f
	}
	want := asked.Value()
	f.asked = fmt.Sprintf("API version %d.%d.%d", want[0], want[1], want[2])
	f.keeps = func(i *registration.Instance) bool {
		version, ok := parseAPIVersion(i.Metadata[apiVersionKey])
		return ok && version == want
	}
	return f
}

// Validate reports a setting that cannot work. [New] calls it.
func (c APIVersionConfig) Validate() error {
	if _, ok := parseAPIVersion(c.Default); c.Default != "" && !ok {
		return fmt.Errorf("default: %w: %s is not a version such as 2, v2.1 or 2.1.3", ErrInvalid, shown(c.Default))
	}
	if c.PathSegment != nil && *c.PathSegment < 0 {
		return fmt.Errorf("path_segment: %w: %d is negative", ErrInvalid, *c.PathSegment)
	}
	return nil
}

// versionReader finds the API version that a call states.
type versionReader struct {
	APIVersionConfig
	header headerName
}

func versionReaderOf(c APIVersionConfig) *versionReader {
	if c == (APIVersionConfig{Fallback: c.Fallback}) {
		return nil
	}
	return &versionReader{c, headerNameOf(c.Header)}
}

// versionOf returns the zero handle if the call has no valid version.
func (r *versionReader) versionOf(call *Call) unique.Handle[apiVersion] {
	text, _ := call.Header.first(r.header)
	if text == "" && r.Query != "" {
		text, _ = queryValue(call.RawQuery, r.Query)
	}
	if text == "" && r.PathSegment != nil {
		text = pathSegment(call.Path, *r.PathSegment)
	}
	if text == "" && r.MediaTypeParameter != "" {
		text = mediaTypeParameter(call.Header, r.MediaTypeParameter)
	}
	if version, ok := parseAPIVersion(cmp.Or(text, r.Default)); ok {
		return unique.Make(version)
	}
	return unique.Handle[apiVersion]{}
}

func pathSegment(path string, index int) string {
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if index == 0 {
			return segment
		}
		index--
	}
	return ""
}

func mediaTypeParameter(h Header, name string) string {
	for _, header := range [...]headerName{{"Accept", "accept"}, {"Content-Type", "content-type"}} {
		line, _ := h.first(header)
		for parameter := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ';' || r == ',' }) {
			if key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); strings.EqualFold(key, name) {
				return strings.Trim(value, `"`)
			}
		}
	}
	return ""
}
