// Package yamlfile reads the YAML files that users write, strictly, and names the line of each fault.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Node is a value in a file.
type Node struct {
	*yaml.Node
	File string
	// line is that of the value's key, if it has one.
	line int
}

// Limits of a file.
const (
	// A document takes up to 100 times its size once it is parsed.
	maxDocumentSize = 2 << 20
	// maxTextSize is for a file that a document names, and for a document with its aliases written out.
	maxTextSize = 16 << 20
	// maxDepth leaves room for the deepest filter in a manifest.
	maxDepth = 100
)

// Read reads a YAML file, and does not parse it.
func Read(path string) ([]byte, error) { return readUpTo(path, maxDocumentSize) }

// readUpTo stops early in a file that is too large, such as logs named by mistake.
func readUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s: the file is over %d MiB", path, limit>>20)
	}
	return data, err
}

// ReadText reads a file that an editor may have given a byte order mark.
func ReadText(path string) (string, error) {
	data, err := readUpTo(path, maxTextSize)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	}
	return string(data), err
}

// Load reads a file of one document.
func Load(path string) (Node, error) {
	data, err := Read(path)
	if err != nil {
		return Node{}, err
	}
	return parse(path, data)
}

func parse(path string, data []byte) (Node, error) {
	var document, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return Node{}, fmt.Errorf("%s: the file is empty", path)
	}
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			return Node{}, fmt.Errorf("%s:%d: a second YAML document", path, extra.Line)
		}
	}
	if !errors.Is(err, io.EOF) {
		return Node{}, fmt.Errorf("%s: %s", path, Explain(err, data))
	}
	root := Node{File: path}.child(document.Content[0], document.Content[0].Line)
	return root, root.check(1, new(maxTextSize))
}

// Explain words the parser's error in a file. The parser does not name the causes that an editor hides.
func Explain(err error, data []byte) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case bytes.Contains(data, []byte("\n\t")):
		message += " (a line begins with a tab: indent with spaces)"
	case bytes.ContainsRune(data, '\u00a0'):
		message += " (the file has a no-break space, which is not a space to YAML)"
	}
	return message
}

// check refuses repeated keys, and aliases that loop or explode. So would decoding the document,
// but in time and memory that grow with the square of a map's size.
func (n Node) check(depth int, room *int) error {
	if depth > maxDepth {
		return n.Errorf("nested deeper than %d, or an alias is inside what it stands for", maxDepth)
	}
	if *room -= len(n.Value) + 1; *room < 0 {
		return n.Errorf("with its aliases written out, the file is over %d MiB", maxTextSize>>20)
	}
	keyLines := map[string]int{}
	for i, content := range n.Content {
		child := n.child(content, content.Line)
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if content.Kind != yaml.ScalarNode || content.ShortTag() == "!!null" {
				return child.Errorf("a key must be written out, as text")
			}
			if line, repeated := keyLines[child.Value]; repeated {
				return child.Errorf("%q is already given on line %d", child.Value, line)
			}
			keyLines[child.Value] = child.line
		}
		if err := child.check(depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) child(value *yaml.Node, line int) Node {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return Node{value, n.File, line}
}

// Place is the node's file and line.
func (n Node) Place() string { return fmt.Sprintf("%s:%d", n.File, n.line) }

// Errorf returns an error at the node's line.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", n.Place(), fmt.Sprintf(format, args...))
}

// Entries returns a map's values by key, with those that it merges in through "<<".
// If any keys are named, it refuses all others.
func (n Node) Entries(allowed ...string) (map[string]Node, error) {
	if n.Kind != yaml.MappingNode {
		return nil, n.Errorf("expected keys and values")
	}
	entries := map[string]Node{}
	var merged []Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], n.child(pair[1], pair[0].Line)
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged, _ = value.Items()
		case key.ShortTag() == "!!merge":
			merged = []Node{value}
		case allowed != nil && !slices.Contains(allowed, key.Value):
			return nil, value.Errorf("unknown key %q (the keys are %s)", key.Value, strings.Join(allowed, ", "))
		case value.ShortTag() == "!!null":
			// A key left blank by mistake, such as a filter, must not pass for one left out.
			return nil, value.Errorf("%s has no value: give one, or leave the key out", key.Value)
		default:
			entries[key.Value] = value
		}
	}
	for _, source := range merged {
		inherited, err := source.Entries(allowed...)
		if err != nil {
			return nil, err
		}
		for key, value := range inherited {
			if _, own := entries[key]; !own {
				entries[key] = value
			}
		}
	}
	return entries, nil
}

// Items returns a list's values. An absent list has none.
func (n Node) Items() ([]Node, error) {
	if n.Node == nil {
		return nil, nil
	}
	if n.Kind != yaml.SequenceNode {
		return nil, n.Errorf("expected a list")
	}
	items := make([]Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = n.child(item, item.Line)
	}
	return items, nil
}

// Text returns a scalar as it is written. An absent one is empty.
func (n Node) Text() (string, error) {
	if n.Node == nil {
		return "", nil
	}
	if n.Kind != yaml.ScalarNode {
		return "", n.Errorf("expected text")
	}
	return n.Value, nil
}

// Resolve takes a relative path to start at the folder of the node's file.
func (n Node) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(n.File), path)
}

// Find follows a JSON pointer's steps as far as they lead.
func (n Node) Find(steps []string) Node {
	if len(steps) == 0 {
		return n
	}
	entries, _ := n.Entries()
	items, _ := n.Items()
	if next, ok := entries[strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[0])]; ok {
		return next.Find(steps[1:])
	}
	if i, err := strconv.Atoi(steps[0]); err == nil && i >= 0 && i < len(items) {
		return items[i].Find(steps[1:])
	}
	return n
}

// A Source is text that is given in place, or as a file.
type Source struct {
	Text string
	// File is empty for text given in place.
	File string
}

// Source reads the file that the node names.
func (n Node) Source() (s Source, err error) {
	if s.File, err = n.Text(); err != nil {
		return s, err
	}
	s.File = n.Resolve(s.File)
	if s.Text, err = ReadText(s.File); err != nil {
		return s, n.Errorf("%v", err)
	}
	return s, nil
}

// SourceAt reads a map's entry for key, or the file that its entry for key_file names.
func (n Node) SourceAt(key string) (Source, error) {
	entries, err := n.Entries()
	if err != nil {
		return Source{}, err
	}
	inline, isInline := entries[key]
	file, isFile := entries[key+"_file"]
	switch {
	case isInline == isFile:
		return Source{}, n.Errorf("give either %[1]s or %[1]s_file", key)
	case isFile:
		return file.Source()
	}
	text, err := inline.Text()
	return Source{Text: text}, err
}
