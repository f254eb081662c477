package dataset

import (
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

// maxTaggedName bounds the work of trying each dot of a name as the end of a field.
const maxTaggedName = 1024

// A Tagger adds to a dataset's tags.
type Tagger struct {
	dataset *Dataset
	fields  map[string]Field // by folded name
	byTag   map[Tag][]Tagging
	seen    map[Tagging]bool
}

// NewTagger starts from the tags that d has, and does not change d.
func NewTagger(d *Dataset) *Tagger {
	t := &Tagger{dataset: d, fields: make(map[string]Field, len(d.Fields)), byTag: map[Tag][]Tagging{}, seen: map[Tagging]bool{}}
	for _, f := range d.Fields {
		t.fields[Fold(f.Name)] = f
	}
	t.keep(d.Tags)
	return t
}

// Add tags what a name such as "RequestHeaders.x-real-ip" stands for. Where
// fields have dots in their names, that may be more than one thing.
func (t *Tagger) Add(tag Tag, name string) error {
	if len(name) > maxTaggedName {
		return fmt.Errorf("a tagged name has at most %d bytes", maxTaggedName)
	}
	var found []Tagging
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		f, ok := t.fields[Fold(name[:end])]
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
		if f, ok := t.fields[Fold(field)]; ok {
			return fmt.Errorf("%q has type %s, which has no keys", f.Name, f.Type)
		}
		return t.dataset.UnknownField(field)
	}
	t.keep(found)
	return nil
}

func (t *Tagger) keep(taggings []Tagging) {
	for _, tagging := range taggings {
		if !t.seen[tagging] {
			t.seen[tagging], t.byTag[tagging.Tag] = true, append(t.byTag[tagging.Tag], tagging)
		}
	}
}

// Tags returns the value for Dataset.Tags.
func (t *Tagger) Tags() (all []Tagging) {
	for _, tag := range AllTags {
		all = append(all, t.byTag[tag]...)
	}
	return all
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
	tagger := NewTagger(d)
	for _, t := range s.tags {
		if err := tagger.Add(t.tag, t.name.Value); err != nil {
			return s.errorf(t.name, "tags: %v", err)
		}
	}
	d.Tags = tagger.Tags()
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
