package configfile

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

const (
	maxSize  = 1 << 20 // bytes, as written and with aliases expanded
	maxDepth = 16      // the format needs 6
)

// loadTree returns the one document in data, with its aliases resolved.
func loadTree(data []byte) (*yaml.Node, error) {
	if len(data) > maxSize {
		return nil, errorAt(0, "the file is larger than %d MiB", maxSize>>20)
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	if err != nil {
		return nil, &Error{Err: err}
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errorAt(1, `the file is empty; for no limits at all, write "rules: []"`)
		case errors.Is(err, io.EOF):
			room := maxSize
			return root, expand(root, 1, &room)
		case err != nil:
			return nil, syntaxError(err, data)
		case isNull(doc.Content[0]): // such as after a last "---"
		case root != nil:
			return nil, errorAt(doc.Line, "a second document begins here, and a file holds only one")
		default:
			root = doc.Content[0]
		}
	}
}

// hints name the usual cause of the library's more obscure messages, by how those begin.
var hints = map[string]string{
	"unknown anchor":                    `a host that begins with * needs quotes, as in "*.example.com"`,
	"found character that cannot start": "indent with spaces, not tabs, and quote a value that begins with a symbol",
	"mapping values are not allowed":    "here and on the line before, check the indent, and that a plain space follows the key's colon",
	"found invalid Unicode character":   `write the character itself, not a pair of \u escapes`,
}

func syntaxError(err error, data []byte) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Err: err}
	}
	if e.Mark.Line == 0 { // bytes that are not text come with only their offset
		line := 1 + bytes.Count(data[:min(e.Mark.Index, len(data))], []byte("\n"))
		return errorAt(line, "%s; save the file as UTF-8 text", e.Message)
	}
	for start, hint := range hints {
		if strings.HasPrefix(e.Message, start) {
			return errorAt(e.Mark.Line, "%s; %s", e.Message, hint)
		}
	}
	if e.ContextMsg != "" && e.ContextMark.Line > 0 {
		return errorAt(e.Mark.Line, "%s (%s from line %d)", e.Message, e.ContextMsg, e.ContextMark.Line)
	}
	return errorAt(e.Mark.Line, "%s", e.Message)
}

// expand replaces the aliases below n with what they stand for, as long as there is room.
func expand(n *yaml.Node, depth int, room *int) error {
	if depth > maxDepth {
		return errorAt(n.Line, "values are nested more than %d deep", maxDepth)
	}
	if *room -= 1 + len(n.Value); *room < 0 {
		return errorAt(n.Line, "aliases make the file larger than %d MiB", maxSize>>20)
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := expand(n.Content[i], depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// lastValue returns the value that n ends with.
func lastValue(n *yaml.Node) *yaml.Node {
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	return n
}

// A decoder stores the value of one key.
type decoder func(*yaml.Node) error

// decodeMapping hands each value of n to the decoder for its key.
func decodeMapping(n *yaml.Node, what string, decoders map[string]decoder) error {
	if n.Kind != yaml.MappingNode {
		return errorAt(n.Line, "%s must be a mapping with keys among %s", what, names(decoders))
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		decode, known := lookUp(decoders, key.Value)
		switch first := seen[fold(key.Value)]; {
		case !known:
			return errorAt(key.Line, "unknown key %q; %s has %s", key.Value, what, names(decoders))
		case first > 0:
			return errorAt(key.Line, "%s is already set on line %d", key.Value, first)
		case isNull(value): // taking it for the default would hide a file that was cut here
			return errorAt(key.Line, "%s has no value", key.Value)
		}
		seen[fold(key.Value)] = key.Line
		if err := decode(value); err != nil {
			if _, placed := errors.AsType[*Error](err); !placed {
				err = errorAt(value.Line, "%s: %w", key.Value, err)
			}
			return err
		}
	}
	return nil
}

// scalar returns a decoder for a single value. It goes by the text, whatever type YAML sees in it,
// so quotes change nothing and 010 is ten.
func scalar[T any](into *T, parse func(string) (T, error)) decoder {
	return func(n *yaml.Node) (err error) {
		if n.Kind != yaml.ScalarNode {
			return errors.New("want a single value, not a list or a mapping")
		}
		*into, err = parse(strings.TrimSpace(n.Value))
		return err
	}
}

// lookUp finds a name however it is spelled: max_in_flight, maxInFlight or "Max in flight".
func lookUp[T any](table map[string]T, name string) (value T, ok bool) {
	if value, ok = table[name]; ok {
		return value, true
	}
	name = fold(name)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if fold(key) == name {
			return table[key], true
		}
	}
	return value, false
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func names[T any](table map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}
