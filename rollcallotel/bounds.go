package rollcallotel

import (
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const (
	// other is the conventions' name for a value that is not known.
	other = "_OTHER"
	// maxWords bounds the service IDs, and the gRPC methods, that become labels.
	maxWords     = 1000
	maxWordBytes = 512
	maxSets      = 10_000
)

// vocabulary holds the values that one label may take. A gateway can be handed any
// service or method, so a value gets in only once it has proved to be real.
type vocabulary struct {
	mu    sync.RWMutex
	words map[string]string
}

// label returns the word if it is in the vocabulary, or is proven and fits.
func (v *vocabulary) label(word string, proven bool) string {
	v.mu.RLock()
	known, found := v.words[word]
	v.mu.RUnlock()
	if found {
		return known
	}
	if !proven || len(word) > maxWordBytes {
		return other
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.words == nil {
		v.words = map[string]string{}
	}
	if len(v.words) >= maxWords {
		return other
	}
	word = strings.Clone(word) // It may be part of a long URL.
	v.words[word] = word
	return word
}

type described interface {
	comparable
	attributes() []attribute.KeyValue
}

// attributeSet is one key's attributes, in the forms that instruments and tracers take.
type attributeSet struct {
	record     []metric.RecordOption
	clientSpan []trace.SpanStartOption
}

// setCache spares each call the building and sorting of its attributes.
type setCache[K described] struct {
	mu   sync.RWMutex
	sets map[K]*attributeSet
}

func (c *setCache[K]) of(key K) *attributeSet {
	c.mu.RLock()
	set := c.sets[key]
	c.mu.RUnlock()
	if set != nil {
		return set
	}
	all := slices.Clip(key.attributes())
	set = &attributeSet{
		record:     []metric.RecordOption{metric.WithAttributes(all...)},
		clientSpan: []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(all...)},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sets == nil || len(c.sets) >= maxSets {
		c.sets = map[K]*attributeSet{}
	}
	c.sets[key] = set
	return set
}
