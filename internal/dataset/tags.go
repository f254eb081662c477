package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Tag says what kind of sensitive value a field holds.
type Tag string

// The tags of a specification.
const (
	TagIP       Tag = "ip"
	TagEmail    Tag = "email"
	TagUser     Tag = "user"
	TagSecret   Tag = "secret"
	TagURL      Tag = "url"
	TagLocation Tag = "location"
)

// AllTags is in the order in which tags are listed.
var AllTags = []Tag{TagIP, TagEmail, TagUser, TagSecret, TagURL, TagLocation}

// ParseTag refuses a name that is not a tag.
func ParseTag(name string) (Tag, error) {
	names := make([]string, len(AllTags))
	for i, tag := range AllTags {
		names[i] = string(tag)
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("unknown tag %q%s (the tags are %s)", name, didYouMean(name, names), strings.Join(names, ", "))
	}
	return Tag(name), nil
}

// A Tagging puts a tag on a field, or on a part of the JSON in it.
type Tagging struct {
	Tag   Tag
	Field string
	// Path is keys joined by dots, or empty for the whole field. It ignores case and passes through arrays.
	Path string
}

// Name is the field and the path, as a specification writes them.
func (t Tagging) Name() string {
	if t.Path == "" {
		return t.Field
	}
	return t.Field + "." + t.Path
}

// AddTag tags what a name such as "RequestHeaders.x-real-ip" stands for. Where
// fields have dots in their names, that may be more than one thing.
func (d *Dataset) AddTag(tag Tag, name string) error {
	var found []Tagging
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		f, ok := d.Field(name[:end])
		switch path := name[end:]; {
		case !ok:
		case path == "":
			found = append(found, Tagging{tag, f.Name, ""})
		case slices.Contains(strings.Split(path[1:], "."), "") || strings.ContainsAny(path, "[*"):
			return fmt.Errorf("%q is not a path: join keys with dots, and leave out arrays", name)
		case slices.Contains([]Type{Object, ObjectArray, String, StringArray}, f.Type):
			found = append(found, Tagging{tag, f.Name, path[1:]})
		}
	}
	if len(found) == 0 {
		field, _, _ := strings.Cut(name, ".")
		if f, ok := d.Field(field); ok {
			return fmt.Errorf("%q has type %s, which has no keys", f.Name, f.Type)
		}
		return d.UnknownField(field)
	}
	for _, t := range found {
		if !slices.Contains(d.Tags, t) {
			d.Tags = append(d.Tags, t)
		}
	}
	slices.SortStableFunc(d.Tags, func(a, b Tagging) int {
		return cmp.Compare(slices.Index(AllTags, a.Tag), slices.Index(AllTags, b.Tag))
	})
	return nil
}

type specTag struct {
	tag  Tag
	name *yaml.Node
}

const tagsExpected = "tags is a map of tag to a list of fields, such as `ip: [client, request.remote_addr]`"

func (s *spec) addTags(key, list *yaml.Node) error {
	tag, err := ParseTag(key.Value)
	if err != nil {
		return s.errorf(key, "%v", err)
	}
	if list.Kind != yaml.SequenceNode {
		return s.errorf(key, tagsExpected)
	}
	for _, name := range list.Content {
		if name.Kind != yaml.ScalarNode {
			return s.errorf(name, tagsExpected)
		}
		s.tags = append(s.tags, specTag{tag, name})
	}
	return nil
}

func (s *spec) resolveTags(d *Dataset) error {
	d.Tags = slices.Clone(d.Tags)
	for _, t := range s.tags {
		if err := d.AddTag(t.tag, t.name.Value); err != nil {
			return s.errorf(t.name, "tags: %v", err)
		}
	}
	return nil
}

func (d *Dataset) tagsYAML(text func(string) *yaml.Node) *yaml.Node {
	tags := &yaml.Node{Kind: yaml.MappingNode}
	var list *yaml.Node
	for i, t := range d.Tags {
		if i == 0 || t.Tag != d.Tags[i-1].Tag {
			list = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			tags.Content = append(tags.Content, text(string(t.Tag)), list)
		}
		list.Content = append(list.Content, text(t.Name()))
	}
	return tags
}
