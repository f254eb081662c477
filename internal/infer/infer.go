// Package infer drafts a dataset specification from sample records. Every record of the sample
// that can pass at all passes SELECT * with its meaning unchanged: where no type can promise
// that, the key is left undeclared, and * carries it through as it came.
package infer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/records"
)

// These bound the memory taken by logs that use data as keys.
const (
	MaxFields    = 1000
	maxKeyLength = 256
)

// Config names the dataset to draft.
type Config struct {
	// Name must pass dataset.CheckName.
	Name string
	// RecordsPath, if not nil, is used instead of looking for a wrapper. Empty means none.
	RecordsPath *string
}

// Draft is a specification, and what its user should know about it.
type Draft struct {
	Dataset *dataset.Dataset
	Records int64
	// Notes name keys, but never show a value.
	Notes []string
}

// Source fills a chunk with the next records, read with no records_path, or returns io.EOF.
type Source func(*records.Chunk) error

// Infer reads all of the source.
func Infer(source Source, cfg Config) (*Draft, error) {
	draft := &Draft{Dataset: &dataset.Dataset{Name: cfg.Name}}
	source, err := draft.unwrap(source, cfg.RecordsPath)
	s := survey{byKey: map[string]*key{}, byFolded: map[string]*key{}}
	var chunk records.Chunk
	for err == nil {
		if err = source(&chunk); err == nil {
			s.addChunk(&chunk)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.describe(draft)
	if err := s.proposeTags(draft); err != nil {
		return nil, err
	}
	switch {
	case draft.Records == 0:
		return nil, errors.New("the input has no JSON object with a key")
	case len(draft.Dataset.Fields) == 0:
		return nil, fmt.Errorf("no key can be declared: %s", strings.Join(draft.Notes, "; "))
	}
	return draft, nil
}

func (d *Draft) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// key is all that is known about one top-level key.
type key struct {
	name      string
	otherCase string // another spelling, if one was seen
	timeLike  bool
	count     int64
	values    kinds
	places    []*place // the key itself, then paths into it
}

// survey gathers the keys of all records.
type survey struct {
	keys            []*key // in order of first appearance
	byKey, byFolded map[string]*key

	records, unusable int64
	tooMany, oddKeys  bool
}

func (s *survey) addChunk(c *records.Chunk) {
	if c.Oversize {
		s.unusable += int64(c.Count)
		return
	}
	for line := range bytes.Lines(c.Data) {
		keys := 0
		if text := string(line); text[0] == '{' && !tooDeep(text) && gjson.Valid(text) {
			gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
				keys++
				if k := s.key(name.Str); k != nil {
					k.count++
					k.values |= kindOf(value, k.timeLike)
					k.watch(k.places[0], value, 0)
				}
				return true
			})
		}
		if keys == 0 {
			s.unusable++
		} else {
			s.records++
		}
	}
}

// tooDeep reports whether text nests deeper than a record may.
func tooDeep(text string) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= records.MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= records.MaxDepth; i++ {
		switch b := text[i]; {
		case b == '"':
			inString = !inString
		case b == '\\':
			i++
		case inString:
		case b == '{', b == '[':
			depth++
		case b == '}', b == ']':
			depth--
		}
	}
	return depth > records.MaxDepth
}

// key returns nil for a key that cannot be declared.
func (s *survey) key(name string) *key {
	if k, ok := s.byKey[name]; ok {
		return k
	}
	if name == "" || len(name) > maxKeyLength || strings.ContainsRune(name, utf8.RuneError) {
		s.oddKeys = true
		return nil
	}
	name = strings.Clone(name) // or it would keep its whole record alive
	if k, ok := s.byFolded[dataset.Fold(name)]; ok {
		k.otherCase = name
		return nil
	}
	if len(s.keys) == MaxFields {
		s.tooMany = true
		return nil
	}
	k := &key{name: name, timeLike: isTimeLike(name), places: []*place{newPlace(name, name)}}
	s.keys, s.byKey[name], s.byFolded[dataset.Fold(name)] = append(s.keys, k), k, k
	return k
}

func (s *survey) describe(draft *Draft) {
	draft.Records = s.records
	if s.unusable > 0 {
		draft.notef("%d of the records will be held whatever the specification: they are malformed, empty, too large or too deep", s.unusable)
	}
	ds := draft.Dataset
	var timeKey *key
	undeclared, inEveryRecord := s.tooMany || s.oddKeys, false
	for _, k := range s.keys {
		t := k.values.fieldType()
		switch {
		case k.otherCase != "":
			draft.notef("%q and %q differ only by letter case, so they cannot both be declared; neither is, which keeps both", k.name, k.otherCase)
			undeclared = true
		case k.values&emptyText != 0 && t != dataset.String:
			draft.notef(`%q is not declared, because its "" would become null; if that is fine, add it as %s`, k.name, (k.values &^ emptyText).fieldType())
			undeclared = true
		default:
			ds.Fields = append(ds.Fields, dataset.Field{Name: k.name, Type: t})
			inEveryRecord = inEveryRecord || k.count >= s.records
			if t == dataset.Timestamp && (timeKey == nil || k.isBetterTimeThan(timeKey)) {
				timeKey, ds.TimeField = k, k.name
			}
		}
	}
	if s.tooMany {
		draft.notef("only the first %d keys are declared", MaxFields)
	}
	if s.oddKeys {
		draft.notef("keys that are empty, not UTF-8 or over %d bytes are not declared", maxKeyLength)
	}
	if undeclared {
		draft.notef("SELECT * carries undeclared keys through, but SQL cannot name them")
	}
	if undeclared && !inEveryRecord {
		draft.notef("a record that has only undeclared keys will be held")
	}
}

func (k *key) isBetterTimeThan(other *key) bool {
	if k.count != other.count {
		return k.count > other.count
	}
	usual := regexp.MustCompile(`(?i)^[@_]?(event_?)?(time|timestamp|ts|datetime)$`)
	return usual.MatchString(k.name) && !usual.MatchString(other.name)
}
