package gossip

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	minKeyBytes = 16
	maxKeys     = 8
	// keyRefresh is how often a key file is read again.
	keyRefresh = 5 * time.Second
)

// readKeys returns the keys in a secret, which commas or white space keep apart.
func readKeys(secret registry.Secret) ([]string, error) {
	if !secret.IsSet() {
		return nil, nil
	}
	text, err := secret.Reveal()
	if err != nil {
		return nil, err
	}
	return parseKeys(text)
}

func parseKeys(text string) ([]string, error) {
	keys := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(keys) == 0 || len(keys) > maxKeys {
		return nil, fmt.Errorf("there are %d keys, and there must be from 1 to %d", len(keys), maxKeys)
	}
	if at := slices.IndexFunc(keys, func(key string) bool { return len(key) < minKeyBytes }); at >= 0 {
		return nil, fmt.Errorf("key %d is shorter than %d characters: make one with `openssl rand -base64 32`", at+1, minKeyBytes)
	}
	return keys, nil
}

// followKeys applies each change of a key file. A file that turns bad changes nothing.
func (n *node) followKeys(ctx context.Context, applied []string) {
	failing := false
	for n.sleep(ctx, keyRefresh) {
		keys, err := readKeys(n.plan.key)
		if err == nil && !slices.Equal(keys, applied) {
			if err = n.keys.Set(keys...); err == nil {
				applied = keys
				n.log.Info("the gossip keys have changed", "count", len(keys))
			}
		}
		if err != nil && !failing {
			n.log.Warn("cannot read the gossip keys, so the last ones stay in use", "error", err)
		}
		failing = err != nil
	}
}
