package docs_test

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registry"
)

// mentions reports whether the text has the key as code, or in an example.
func mentions(text, key string) bool {
	if regexp.MustCompile("[`.{ ]" + regexp.QuoteMeta(key) + "[`.:=]").MatchString(text) {
		return true
	}
	secret := regexp.MustCompile(`^(.*password|token|keys?)_(file|env)$`).FindStringSubmatch(key)
	return secret != nil && mentions(text, secret[1]) // Every secret has these forms.
}

func TestReferenceHasEveryKeyAndNoOther(t *testing.T) {
	_, table, _ := strings.Cut(read(t, "configuration.md"), "## Keys")
	table, _, _ = strings.Cut(table, "The other keys")
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|").FindAllStringSubmatch(table, -1) {
		documented = append(documented, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
	}

	elsewhere := []struct{ keys, pages string }{
		{`^services\.\*\.health\.`, "health.md"},
		{`^(services\.\*\.)?routing\.`, "routing.md nepxion.md"},
		{`^(services|defaults)\.`, "calling.md load-balancing.md"},
	}
	var own []string
	for _, key := range config.Keys[rollcall.Config]() {
		at := slices.IndexFunc(elsewhere, func(e struct{ keys, pages string }) bool { return regexp.MustCompile(e.keys).MatchString(key) })
		if at < 0 {
			list, _, _ := strings.Cut(key, "[]")
			own = append(own, list)
			continue
		}
		last := key[strings.LastIndex(key, ".")+1:]
		if !slices.ContainsFunc(strings.Fields(elsewhere[at].pages), func(page string) bool { return mentions(read(t, page), last) }) {
			t.Errorf("%s is missing from %s", key, elsewhere[at].pages)
		}
	}
	slices.Sort(own)
	slices.Sort(documented)
	if own = slices.Compact(own); !slices.Equal(own, documented) {
		t.Errorf("the code has\n%s\nand the reference has\n%s", own, documented)
	}
}

// A backend names its options in the error for one that it does not have.
func TestBackendPagesHaveEveryOption(t *testing.T) {
	for _, backend := range adapters.All() {
		if backend.Scheme() == "memory" {
			continue
		}
		_, err := registry.Open(t.Context(), registry.Config{URL: backend.Scheme() + "://?unheard_of=1"}, registry.Options{}, backend)
		_, options, found := strings.Cut(err.Error(), "(all: ")
		if !found {
			t.Errorf("%s lists no options: %v", backend.Scheme(), err)
		}
		page := "backends/" + backend.Scheme() + ".md"
		for option := range strings.SplitSeq(strings.TrimSuffix(options, ")"), ", ") {
			isPartOfURL := option == "servers" || option == "path"
			if !isPartOfURL && !mentions(read(t, page), option) {
				t.Errorf("%s is missing from %s", option, page)
			}
		}
	}
}

// buildRules finds what decoding cannot, such as a stamp that the process may not send.
func buildRules(cfg rollcall.Config) error {
	services := map[string]routing.ServiceConfig{}
	for id, service := range cfg.Services {
		services[id] = service.Routing
	}
	router, err := routing.New(cfg.Routing, services, routing.Options{})
	if err == nil {
		router.Close()
	}
	return err
}

func TestConfigExamplesLoad(t *testing.T) {
	t.Setenv("DB_PASSWORD", "set")
	eachBlock(t, "yaml", func(page, block string) {
		if regexp.MustCompile(`(?m)^spring[:.]|readinessProbe:`).MatchString(block) {
			return // It is not Rollcall's.
		}
		var cfg rollcall.Config
		err := config.DecodeYAML(page, []byte(block), &cfg)
		if err == nil {
			err = buildRules(cfg)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v in\n%s", err, block)
		}
	})
}
