// Package masked keeps secrets out of what is shown to operators.
package masked

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Placeholder stands for a secret.
const Placeholder = "(secret)"

// Spring Boot Admin, for one, has services publish a login as the metadata user.password.
var secretWords = [...]string{"password", "passwd", "secret", "token", "credential", "apikey", "api_key", "api-key", "privatekey", "private_key", "private-key"}

// NamesSecret reports whether the text has a word such as password or token in it.
func NamesSecret(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(secretWords[:], func(word string) bool { return strings.Contains(text, word) })
}

// Value returns what may be shown of one value of metadata.
func Value(key, value string) string {
	if NamesSecret(key) {
		return Placeholder
	}
	return URLs(value)
}

// Metadata applies [Value] to each key. It copies only if that changes any.
func Metadata(metadata map[string]string) map[string]string {
	shown, copied := metadata, false
	for key, value := range metadata {
		if safe := Value(key, value); safe != value {
			if !copied {
				shown, copied = maps.Clone(metadata), true
			}
			shown[key] = safe
		}
	}
	return shown
}

var (
	login  = regexp.MustCompile(`://[^\s"]*@`)
	option = regexp.MustCompile(`(?i)([?&](?:\w*password|\w*token|\w*secret|key|seeds_from)=)[^&\s"]+`)
)

// URLs returns the text without the logins and secret options of any URLs in it.
func URLs(text string) string {
	if !strings.ContainsAny(text, "@?&") { // Nearly all metadata, which is spared the patterns.
		return text
	}
	return option.ReplaceAllString(login.ReplaceAllString(text, "://"+Placeholder+"@"), "${1}"+Placeholder)
}
