package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/deliver-logs/deliver/internal/yamlfile"
)

// SpecError is a fault in a specification.
type SpecError struct {
	File    string // empty for Parse
	Line    int    // 0 when the fault has no line
	Message string
}

func (e *SpecError) Error() string {
	var where string
	if e.File != "" {
		where = e.File + ": "
	}
	if e.Line > 0 {
		where += fmt.Sprintf("line %d: ", e.Line)
	}
	return where + e.Message
}

// spec is a specification as written, before extends is resolved. It keeps nodes for their lines.
type spec struct {
	file                                  string
	name, extends, timeField, recordsPath *yaml.Node
	scopes                                []Scope
	fields                                []specField
	tags                                  []specTag
}

type specField struct {
	key *yaml.Node
	typ Type
}

var specKeys = []string{"name", "fields", "time_field", "extends", "records_path", "scope", "tags"}

func (s *spec) errorf(at *yaml.Node, format string, args ...any) error {
	return &SpecError{File: s.file, Line: at.Line, Message: fmt.Sprintf(format, args...)}
}

func parseSpec(file string, text []byte) (*spec, error) {
	s := &spec{file: file}
	var doc, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&doc)
	if errors.Is(err, io.EOF) {
		return nil, &SpecError{File: file, Message: "the specification is empty"}
	}
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			return nil, s.errorf(&extra, "a second YAML document: put each dataset in a file of its own")
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, &SpecError{File: file, Message: yamlfile.Explain(err, text)}
	}
	root := doc.Content[0]
	if err := s.eachEntry(root, "a specification is a YAML map with name and fields", s.set); err != nil {
		return nil, err
	}
	if s.name == nil {
		return nil, s.errorf(root, "name is missing")
	}
	if err := CheckName(s.name.Value); err != nil {
		return nil, s.errorf(s.name, "%v", err)
	}
	if s.recordsPath != nil {
		if err := CheckRecordsPath(s.recordsPath.Value); err != nil {
			return nil, s.errorf(s.recordsPath, "%v", err)
		}
	}
	return s, nil
}

// eachEntry visits a YAML map in order, refusing repeated keys.
func (s *spec) eachEntry(node *yaml.Node, expected string, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return s.errorf(node, "%s", expected)
	}
	seen := make(map[string]int, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind != yaml.ScalarNode || key.Value == "" {
			return s.errorf(key, "%s", expected)
		}
		if line, ok := seen[key.Value]; ok {
			return s.errorf(key, "%q is already given on line %d", key.Value, line)
		}
		seen[key.Value] = key.Line
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *spec) set(key, value *yaml.Node) error {
	switch key.Value {
	case "fields":
		return s.eachEntry(value, "fields is a map of name to type, such as `status: int`", s.addField)
	case "tags":
		return s.eachEntry(value, tagsExpected, s.addTags)
	case "scope":
		return s.setScopes(value)
	case "name":
		s.name = value
	case "extends":
		s.extends = value
	case "time_field":
		s.timeField = value
	case "records_path":
		s.recordsPath = value
	default:
		return s.errorf(key, "unknown key %q%s (the keys are %s)", key.Value, didYouMean(key.Value, specKeys), strings.Join(specKeys, ", "))
	}
	if value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" {
		return s.errorf(key, "%s must be one piece of text", key.Value)
	}
	return nil
}

func (s *spec) addField(key, value *yaml.Node) error {
	if value.Kind == yaml.MappingNode {
		return s.errorf(key, "field %q needs one type: declare nested JSON as object", key.Value)
	}
	t := slices.Index(typeNames, value.Value)
	if t < 0 {
		return s.errorf(key, "field %q has unknown type %q%s (the types are %s)",
			key.Value, value.Value, didYouMean(value.Value, typeNames), strings.Join(typeNames, ", "))
	}
	s.fields = append(s.fields, specField{key, Type(t)})
	return nil
}

func (s *spec) setScopes(list *yaml.Node) error {
	const expected = "scope is a list of zone, account or both, such as [zone, account]"
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return s.errorf(list, expected)
	}
	for _, item := range list.Content {
		scope := Scope(item.Value)
		if scope != Zone && scope != Account {
			return s.errorf(item, expected)
		}
		s.scopes = append(s.scopes, scope)
	}
	return nil
}

// resolve lays the specification over the dataset it extends, which is empty if there is none.
func (s *spec) resolve(base Dataset) (*Dataset, error) {
	d := base
	d.Name = s.name.Value
	d.Fields = slices.Clone(base.Fields)
	if s.scopes != nil {
		d.Scopes = s.scopes
	}
	if s.recordsPath != nil {
		d.RecordsPath = s.recordsPath.Value
	}
	index := make(map[string]int, len(d.Fields)+len(s.fields))
	for i, f := range d.Fields {
		index[Fold(f.Name)] = i
	}
	for _, f := range s.fields {
		name := f.key.Value
		i, exists := index[Fold(name)]
		switch {
		case !exists:
			index[Fold(name)] = len(d.Fields)
			d.Fields = append(d.Fields, Field{name, f.typ})
		case d.Fields[i].Name != name:
			return nil, s.errorf(f.key, "fields %q and %q differ only by letter case, so they match the same keys", d.Fields[i].Name, name)
		case name == d.TimeField && !holdsTime(f.typ) && s.timeField == nil:
			return nil, s.errorf(f.key, "%q is the time field of %s, so it must be a timestamp or an int", name, base.Name)
		default:
			d.Fields[i].Type = f.typ
		}
	}
	if len(d.Fields) == 0 {
		return nil, s.errorf(s.name, "dataset %s has no fields", d.Name)
	}
	if s.timeField != nil {
		if err := s.setTimeField(&d); err != nil {
			return nil, err
		}
	}
	if err := s.resolveTags(&d); err != nil {
		return nil, err
	}
	return &d, nil
}

// holdsTime allows int because Logpush declares some times so, and they must print as numbers.
func holdsTime(t Type) bool { return t == Timestamp || t == Int }

func (s *spec) setTimeField(d *Dataset) error {
	name := s.timeField.Value
	f, ok := d.Field(name)
	if !ok {
		return s.errorf(s.timeField, "time_field: %v", d.UnknownField(name))
	}
	if !holdsTime(f.Type) {
		return s.errorf(s.timeField, "time_field %q has type %s, not timestamp or int", name, f.Type)
	}
	d.TimeField = f.Name
	return nil
}

// YAML returns a specification that Parse turns back into the same dataset.
func (d *Dataset) YAML() ([]byte, error) {
	text := func(value string) *yaml.Node {
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
		if strings.ContainsAny(value, "\n\r\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	add := func(key string, value *yaml.Node) { root.Content = append(root.Content, text(key), value) }

	add("name", text(d.Name))
	if len(d.Scopes) > 0 {
		scopes := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, scope := range d.Scopes {
			scopes.Content = append(scopes.Content, text(string(scope)))
		}
		add("scope", scopes)
	}
	if d.TimeField != "" {
		add("time_field", text(d.TimeField))
	}
	if d.RecordsPath != "" {
		add("records_path", text(d.RecordsPath))
	}
	fields := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range d.Fields {
		fields.Content = append(fields.Content, text(f.Name), text(f.Type.String()))
	}
	add("fields", fields)
	if len(d.Tags) > 0 {
		add("tags", d.tagsYAML(text))
	}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return nil, fmt.Errorf("write the specification of %s: %w", d.Name, err)
	}
	return out.Bytes(), nil
}
