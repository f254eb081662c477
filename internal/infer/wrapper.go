package infer

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/records"
)

// wrapperKeys hold the records in AWS's exports, whatever else the wrapper has.
var wrapperKeys = []string{"Records", "logEvents"}

// unwrap settles records_path by the first records, and returns a source of what is inside the wrappers.
func (d *Draft) unwrap(source Source, given *string) (Source, error) {
	lines := &lineStream{source: source}
	if err := source(&lines.chunk); err != nil {
		return nil, err
	}
	lines.unread = lines.chunk.Data
	if given != nil {
		d.Dataset.RecordsPath = *given
	} else {
		d.detectWrapper(lines.unread, lines.chunk.Oversize)
	}
	if d.Dataset.RecordsPath != "" {
		return records.NewReader(lines, records.Config{RecordsPath: d.Dataset.RecordsPath}).Next, nil
	}
	first := &lines.chunk
	return func(c *records.Chunk) error {
		if first == nil {
			return source(c)
		}
		*c, first = *first, nil
		return nil
	}, nil
}

// detectWrapper sets records_path only on good evidence, because unwrapping drops the wrapper's
// other keys, and an ordinary record may well hold an array of objects. An oversize record is cut short.
func (d *Draft) detectWrapper(lines []byte, oversize bool) {
	first, rest, _ := bytes.Cut(lines, []byte{'\n'})
	record := gjson.ParseBytes(first)
	path, list, alone := largestMember(record)
	if len(path) == 0 || !list.IsArray() {
		return
	}
	known := len(path) == 1 && slices.Contains(wrapperKeys, path[0])
	if first := list.Get("0"); !first.IsObject() && (first.Exists() || !known) {
		return
	}
	dotted := strings.Join(path, ".")
	dominant := list.Get("1").Exists() && len(list.Raw) > len(record.Raw)*3/4
	switch {
	case alone && onlyWrap(rest, path), known, dominant && oversize:
		d.Dataset.RecordsPath = dotted
		d.notef("the records are read from the array %q, and any other key of its wrapper is dropped; if that is wrong, add --records-path ''", dotted)
	case dominant:
		d.notef("if the records are the elements of %q, give that as --records-path", dotted)
	}
}

// onlyWrap reports whether none of the lines has other content beside an array at path.
func onlyWrap(lines []byte, path []string) bool {
	for line := range bytes.Lines(lines) {
		value, beside := gjson.ParseBytes(line), false
		for _, name := range path {
			members := value.Map()
			value, beside = members[name], beside || len(members) > 1
		}
		if beside && value.IsArray() {
			return false
		}
	}
	return true
}

// largestMember follows the largest member down through objects, preferring a known wrapper key.
// It also reports whether that member was the only one all the way.
func largestMember(value gjson.Result) (path []string, member gjson.Result, alone bool) {
	const longestPath = 4
	alone = true
	for value.IsObject() && len(path) < longestPath {
		var name string
		var largest gjson.Result
		members, settled := 0, false
		value.ForEach(func(key, v gjson.Result) bool {
			members++
			known := slices.Contains(wrapperKeys, key.Str) && v.IsArray()
			if !settled && (known || len(v.Raw) > len(largest.Raw)) {
				name, largest, settled = key.Str, v, known
			}
			return true
		})
		if name == "" || strings.Contains(name, ".") {
			return nil, value, false
		}
		path, value = append(path, name), largest
		alone = alone && members == 1
	}
	return path, value, alone
}

// lineStream turns chunks back into a stream, so that input that can be read only once can be
// framed again with the records_path found in it.
type lineStream struct {
	source Source
	chunk  records.Chunk
	unread []byte
}

func (s *lineStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.source(&s.chunk); err != nil {
			return 0, err
		}
		s.unread = s.chunk.Data
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
