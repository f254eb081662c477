package backtest

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/records"
)

// maxValues is how many values of one tagged place in one record are looked for.
// Each is a search of the record's whole output.
const maxValues = 64

// A place is a tagged field, or a tagged path in one.
type place struct {
	name, path string // the path is folded
	tags       []string
	values     int64
}

// tags finds the tagged values of a dataset's records.
type tags struct {
	fields  names
	places  []place
	byField map[string][]int // indexes into places
}

func newTags(ds *dataset.Dataset) *tags {
	t := &tags{fields: names{}, byField: map[string][]int{}}
	for _, field := range ds.Fields {
		t.fields.add(field.Name)
	}
	for _, tagging := range ds.Tags {
		path, siblings := dataset.Fold(tagging.Path), t.byField[tagging.Field]
		if i := slices.IndexFunc(siblings, func(i int) bool { return t.places[i].path == path }); i >= 0 {
			known := &t.places[siblings[i]]
			known.tags = append(known.tags, string(tagging.Tag))
			continue
		}
		t.byField[tagging.Field] = append(siblings, len(t.places))
		t.places = append(t.places, place{name: tagging.Name(), path: path, tags: []string{string(tagging.Tag)}})
	}
	return t
}

type taggedValue struct {
	place int
	text  string
}

// A record is searched once, and only if a version passes it, which shows that it is well formed.
type record struct {
	line     []byte
	searched bool
	values   []taggedValue
}

func (t *tags) valuesOf(r *record) []taggedValue {
	if r.searched || len(t.places) == 0 {
		return r.values
	}
	r.searched = true
	room := map[int]int{}
	for key, value := range gjson.ParseBytes(r.line).ForEach {
		for _, i := range t.byField[t.fields.find(key.Str)] {
			p := &t.places[i]
			visitPath(value, p.path, 0, func(text string) {
				if room[i] < maxValues && p.isSensitive(text) {
					room[i]++
					p.values++
					r.values = append(r.values, taggedValue{i, text})
				}
			})
		}
	}
	return r.values
}

// isSensitive leaves out a bare URL, which has nothing that protecting it would remove.
func (p *place) isSensitive(text string) bool {
	if len(p.tags) == 1 && p.tags[0] == string(dataset.TagURL) {
		return strings.ContainsAny(text, "?#@")
	}
	return text != ""
}

// visitPath visits each string and number at or under a folded path. As in SQL, a path passes
// through arrays and through text that holds JSON, and a key may itself have dots.
func visitPath(value gjson.Result, path string, depth int, visit func(string)) {
	switch {
	case depth > records.MaxDepth:
	case value.Type == gjson.JSON:
		isObject := value.IsObject()
		for key, member := range value.ForEach {
			rest, matches := path, true
			if isObject && path != "" {
				rest, matches = pathBelow(path, dataset.Fold(key.Str))
			}
			if matches {
				visitPath(member, rest, depth+1, visit)
			}
		}
	case value.Type == gjson.Number && path == "":
		visit(value.Raw)
	case value.Type == gjson.String && path == "":
		visit(value.Str)
	case value.Type == gjson.String:
		visitPath(gjson.Parse(value.Str), path, depth+1, visit)
	}
}

func pathBelow(path, key string) (rest string, matches bool) {
	if key == path || strings.HasPrefix(key, path+".") {
		return "", true
	}
	return strings.CutPrefix(path, key+".")
}
