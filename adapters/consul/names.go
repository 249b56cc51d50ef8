package consul

import (
	"encoding/hex"
	"regexp"
	"strings"
)

var (
	hostName   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)*$`)
	springable = regexp.MustCompile(`^\pL(.*[\pL\p{Nd}])?$`)
	separators = regexp.MustCompile(`[^\pL\p{Nd}]+`)
	plainKey   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	keyEscapes = regexp.MustCompile(`[^A-Za-z0-9-]`)
	keyEscaped = regexp.MustCompile(`_[0-9a-f]{2}`)
)

// springName returns the name under which Spring Cloud registers an application.
// One that Spring would refuse stays as it is.
func springName(service string) string {
	if !springable.MatchString(service) {
		return service
	}
	return separators.ReplaceAllString(service, "-")
}

// storedName returns the name to register under. Java callers look a name up as
// it is written, and can only write host names, so any other gets Spring's spelling.
func (o options) storedName(service string) string {
	if o.ExactName || hostName.MatchString(service) {
		return service
	}
	return springName(service)
}

// lookupNames returns every name under which a service's instances may be stored.
func (o options) lookupNames(service string) []string {
	if alias := springName(service); alias != service && !o.ExactName {
		return []string{service, alias}
	}
	return []string{service}
}

// namesToRead returns the names of which a token must read one. Where both Rollcall and
// Spring respell a name, the right to read it as it is written finds nothing.
func (o options) namesToRead(service string) []string {
	if stored := o.storedName(service); stored != service {
		return []string{stored}
	}
	return o.lookupNames(service)
}

const escapedKeyPrefix = "rollcall_key_"

// escapeKey spells a metadata key that Consul would refuse in characters that it takes.
func escapeKey(key string) string {
	if plainKey.MatchString(key) && !strings.HasPrefix(key, "consul-") {
		return key
	}
	return escapedKeyPrefix + keyEscapes.ReplaceAllStringFunc(key, func(char string) (escaped string) {
		for _, b := range []byte(char) {
			escaped += "_" + hex.EncodeToString([]byte{b})
		}
		return escaped
	})
}

func unescapeKey(stored string) string {
	key, escaped := strings.CutPrefix(stored, escapedKeyPrefix)
	if !escaped {
		return stored
	}
	return keyEscaped.ReplaceAllStringFunc(key, func(escape string) string {
		b, _ := hex.DecodeString(escape[1:]) // The pattern admits only hex.
		return string(b)
	})
}
