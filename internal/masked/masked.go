// Package masked keeps secrets out of what is shown to operators.
package masked

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Placeholder stands for a secret.
const Placeholder = "(secret)"

// Spring Boot Admin, for one, has services publish a login as the metadata user.password.
var secretWords = [...]string{"password", "passwd", "pwd", "secret", "token", "credential", "authorization", "apikey", "accesskey", "privatekey"}

// NamesSecret reports whether the text has a word such as password or token in it.
func NamesSecret(text string) bool {
	text = strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_.", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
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
	dsn    = regexp.MustCompile(`^[^\s:/]+:[^\s]*@(\w*\(|/)`) // MySQL's, which has no scheme
	option = regexp.MustCompile(`(?i)((?:^|[?&; ])[\w.-]*(?:password|passwd|pwd|token|secret|credentials?|(?:api|access|private|secret)[_.-]?key)=|[?&](?:key|seeds_from)=)[^&\s"]+`)
)

// URLs returns the text without the logins and secret options of any URLs and connection strings in it.
func URLs(text string) string {
	if !strings.ContainsAny(text, "@=") { // Nearly all metadata, which is spared the patterns.
		return text
	}
	text = dsn.ReplaceAllString(text, Placeholder+"@${1}")
	return option.ReplaceAllString(login.ReplaceAllString(text, "://"+Placeholder+"@"), "${1}"+Placeholder)
}
