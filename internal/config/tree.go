package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits of a document, far above what a person writes.
const (
	maxBytes  = 8 << 20
	maxValues = 1_000_000 // with aliases expanded
	maxDepth  = 32
)

type kind uint8

const (
	kindText kind = iota
	kindNull      // text holds how it was spelt
	kindList
	kindMapping
)

func (k kind) String() string {
	return [...]string{"a single value", "nothing", "a list", "a mapping"}[k]
}

// node is a value from any source, not yet typed.
type node struct {
	kind     kind
	origin   string
	key      string // in the mapping that holds it
	text     string
	children []node
	variable bool // key is the rest of a variable's name, to be located once the type is known
}

// nest returns a mapping that holds n under the path of keys.
func nest(keys []string, n node) node {
	for i := len(keys) - 1; i >= 0; i-- {
		n.key = keys[i]
		n = node{kind: kindMapping, origin: n.origin, children: []node{n}}
	}
	return n
}

func parseYAML(data []byte, origin func(line int) string) (node, error) {
	if len(data) > maxBytes {
		return node{}, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	}
	root := node{kind: kindNull}
	parser := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := parser.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return node{}, explain(err, data)
		}
		next, err := (&converter{origin: origin}).convert(document.Content[0], 0)
		switch {
		case err != nil:
			return node{}, err
		case root.kind == kindNull:
			root = next
		case next.kind != kindNull:
			return node{}, fmt.Errorf("line %d: a second document starts here, and only one is read", document.Line)
		}
	}
}

// pasteSlips are what editors and web pages leave in YAML, which the parser's messages do not name.
var pasteSlips = [...]struct{ pattern, advice string }{
	{`(?m)^ *\t`, "is indented with a tab: use spaces"},
	{"(?m)^```", "is a Markdown fence: remove it"},
	{`\x{A0}`, "has a non-breaking space: type a plain one"},
}

func explain(syntaxErr error, data []byte) error {
	if strings.Contains(syntaxErr.Error(), "unknown anchor") { // It repeats the value, which may be a password.
		return errors.New("a value starts with * but names no anchor: put it in quotes")
	}
	for _, slip := range pasteSlips {
		if at := regexp.MustCompile(slip.pattern).FindIndex(data); at != nil {
			return fmt.Errorf("%w (line %d %s)", syntaxErr, bytes.Count(data[:at[0]], []byte("\n"))+1, slip.advice)
		}
	}
	return syntaxErr
}

// placeholder is how Spring and shells name a variable.
var placeholder = regexp.MustCompile(`\$\{[A-Za-z_][\w.-]*(:[^}]*)?\}`)

type converter struct {
	origin func(line int) string
	values int
}

func (c *converter) convert(from *yaml.Node, depth int) (node, error) {
	if c.values++; c.values > maxValues || depth > maxDepth {
		return node{}, fmt.Errorf("line %d: more than %d values or %d levels", from.Line, maxValues, maxDepth)
	}
	if !strings.HasPrefix(from.ShortTag(), "!!") {
		return node{}, fmt.Errorf("line %d: a value that starts with ! needs quotes", from.Line)
	}
	n := node{origin: c.origin(from.Line), text: from.Value}
	switch from.Kind {
	case yaml.AliasNode:
		return c.convert(from.Alias, depth+1)
	case yaml.MappingNode:
		n.kind = kindMapping
		return n, c.addEntries(&n, from, depth)
	case yaml.SequenceNode:
		n.kind = kindList
		for _, item := range from.Content {
			child, err := c.convert(item, depth+1)
			if err != nil {
				return node{}, err
			}
			n.children = append(n.children, child)
		}
	default:
		if from.ShortTag() == "!!null" {
			n.kind = kindNull
		}
		if placeholder.MatchString(from.Value) {
			return node{}, fmt.Errorf("line %d: a ${...} placeholder would be taken as it is: leave the key out, and set its ROLLCALL_ variable", from.Line)
		}
	}
	return n, nil
}

func (c *converter) addEntries(to *node, from *yaml.Node, depth int) error {
	lines := map[string]int{}
	for i := 0; i+1 < len(from.Content); i += 2 {
		key := from.Content[i]
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be text (is this a template that was not filled in?)", key.Line)
		}
		if strings.ContainsRune(key.Value, '\u00a0') {
			return fmt.Errorf("line %d: a key has a non-breaking space: type a plain one", key.Line)
		}
		if first, repeated := lines[key.Value]; repeated {
			return fmt.Errorf("line %d: key %q was already set on line %d", key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
		child, err := c.convert(from.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		if key.ShortTag() == "!!merge" {
			to.children = append(mergedEntries(child), to.children...) // First, so that own keys win.
			continue
		}
		child.key, child.origin = key.Value, c.origin(key.Line)
		to.children = append(to.children, child)
	}
	return nil
}

// mergedEntries returns what a << key brings in. Of several mappings, the first wins.
func mergedEntries(n node) []node {
	if n.kind != kindList {
		return n.children
	}
	var entries []node
	for i := len(n.children) - 1; i >= 0; i-- {
		entries = append(entries, n.children[i].children...)
	}
	return entries
}
