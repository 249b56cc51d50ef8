package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registration"
)

// shown returns the instance for printing: secrets masked, and metadata that is never null.
func (a *app) shown(instance registration.Instance) registration.Instance {
	if instance.Metadata == nil {
		instance.Metadata = map[string]string{}
	} else if !a.showSecrets {
		instance.Metadata = masked.Metadata(instance.Metadata)
	}
	return instance
}

// addressOf shows the scheme only if it is https, and any further ports.
func addressOf(instance registration.Instance) string {
	address := instance.Addr()
	if instance.Secure {
		address = "https://" + address
	}
	for _, name := range slices.Sorted(maps.Keys(instance.Ports)) {
		address += fmt.Sprintf(" %s:%d", name, instance.Ports[name])
	}
	return address
}

func metadataOf(instance registration.Instance) string {
	pairs := make([]string, 0, len(instance.Metadata))
	for key, value := range instance.Metadata {
		pairs = append(pairs, word(key)+"="+word(value))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

// word quotes text that could pass for several keys.
func word(text string) string {
	if text == "" || strings.ContainsAny(text, ` ="`) {
		return strconv.Quote(text)
	}
	return text
}

func percent(share float64) string {
	if share > 0 && share < 0.001 {
		return fmt.Sprintf("%.2g%%", 100*share)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

func age(since time.Time) time.Duration { return time.Since(since).Round(time.Second) }

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_.:@") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
