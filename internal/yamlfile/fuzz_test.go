package yamlfile

import (
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A reference is a document as the library reads it, with its scalars left as text.
type reference struct{ value any }

func (r *reference) UnmarshalYAML(node *yaml.Node) (err error) {
	switch node.Kind {
	case yaml.MappingNode:
		r.value, err = decodeAs[map[string]reference](node)
	case yaml.SequenceNode:
		r.value, err = decodeAs[[]reference](node)
	default:
		r.value = node.Value
	}
	return err
}

func decodeAs[T any](node *yaml.Node) (value T, err error) {
	err = node.Decode(&value)
	return value, err
}

// readWhole reports false for a document with a null, which the library drops.
func readWhole(n Node) (_ reference, ok bool) {
	if n.ShortTag() == "!!null" {
		return reference{}, false
	}
	if text, err := n.Text(); err == nil {
		return reference{text}, true
	}
	if items, err := n.Items(); err == nil {
		list := make([]reference, len(items))
		for i, item := range items {
			if list[i], ok = readWhole(item); !ok {
				return reference{}, false
			}
		}
		return reference{list}, true
	}
	entries, err := n.Entries()
	object := map[string]reference{}
	for key, entry := range entries {
		if object[key], ok = readWhole(entry); !ok {
			return reference{}, false
		}
	}
	return reference{object}, err == nil
}

// Aliases and merges mean what they mean to the library.
func FuzzParse(f *testing.F) {
	f.Add("a: &a {x: 1, y: [2, '3']}\nb: &b {<<: *a, x: 4}\nc:\n  <<: [*b, {z: 5, x: 6}]\n  y: |\n    text\n")
	f.Add("a: &k name\n*k : 1\n")
	f.Add("a: &a [*a]\n")
	f.Add("null: 1\n")
	f.Add("a: &a {x: 1}\nb: {<<: *a, <<: {y: 2}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parse("f.yaml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f.yaml:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		got, ok := readWhole(root)
		if !ok || strings.Contains(text, "!") { // the library converts what has a tag
			return
		}
		var want reference
		if err := yaml.Unmarshal([]byte(text), &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v, %v", got, want, err)
		}
	})
}
