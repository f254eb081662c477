package decode

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
)

// Slots of keys whose values are validated but not kept.
const (
	unreadSlot     = -1
	undeclaredSlot = -2
)

// A use is what is asked of a column, from least to most.
type use uint8

const (
	watched use = iota
	copied
	read
)

// A Layout says what to take from a dataset's records. Once in use it is
// read-only, and any number of decoders may share it.
type Layout struct {
	declared          map[string]int // field indexes by folded name
	dataset           *dataset.Dataset
	slots             []int // by field index: the column, or unreadSlot
	fields            []dataset.Field
	indexes           []int // by column: the field's index
	uses              []use // by column
	carriesUndeclared bool
	shadowed          map[string]bool
	wire              func() *capnp.Layout
}

// NewLayout returns a layout that validates records and takes nothing from them.
func NewLayout(ds *dataset.Dataset) *Layout {
	l := &Layout{declared: make(map[string]int, len(ds.Fields)), dataset: ds}
	l.wire = sync.OnceValue(func() *capnp.Layout { return capnp.NewLayout(ds) })
	for i, field := range ds.Fields {
		l.declared[dataset.Fold(field.Name)] = i
		l.slots = append(l.slots, unreadSlot)
	}
	return l
}

// WholeLayout returns a layout that decodes every field, each into the column of its index.
func WholeLayout(ds *dataset.Dataset) *Layout {
	l := NewLayout(ds)
	for _, field := range ds.Fields {
		_, _ = l.Read(field.Name) // fails only for a name that ds lacks
	}
	return l
}

// Read adds a field to those that are decoded, and returns its column in a Batch.
func (l *Layout) Read(name string) (column int, err error) { return l.add(name, read) }

// Copy is Read for a field that is only printed, so that Batch.Excerpts may serve.
func (l *Layout) Copy(name string) (column int, err error) { return l.add(name, copied) }

// Watch is Read for a field of which only Batch.Has is asked. Its values may be of any kind.
func (l *Layout) Watch(name string) (column int, err error) { return l.add(name, watched) }

func (l *Layout) add(name string, use use) (column int, err error) {
	i, ok := l.declared[dataset.Fold(name)]
	if !ok {
		return 0, fmt.Errorf("dataset %s has no field %q", l.dataset.Name, name)
	}
	if l.slots[i] == unreadSlot {
		l.slots[i] = len(l.fields)
		l.fields, l.uses = append(l.fields, l.dataset.Fields[i]), append(l.uses, use)
		l.indexes = append(l.indexes, i)
	}
	column = l.slots[i]
	l.uses[column] = max(l.uses[column], use)
	return column, nil
}

// Field describes a column.
func (l *Layout) Field(column int) dataset.Field { return l.fields[column] }

// CarryUndeclared keeps undeclared keys, other than those named, in Batch.Undeclared.
func (l *Layout) CarryUndeclared(shadowed []string) {
	l.carriesUndeclared = true
	l.shadowed = make(map[string]bool, len(shadowed))
	for _, name := range shadowed {
		l.shadowed[name] = true
	}
}

// treatsKeysAs reports whether leads that were found for another layout hold for this one, as between the partitions of a job.
func (l *Layout) treatsKeysAs(other *Layout) bool {
	return l == other || other != nil && l.dataset == other.dataset && slices.Equal(l.slots, other.slots) &&
		l.carriesUndeclared == other.carriesUndeclared && maps.Equal(l.shadowed, other.shadowed)
}

func (l *Layout) slot(key string) int {
	if i, ok := l.declared[dataset.Fold(key)]; ok {
		return l.slots[i]
	}
	return undeclaredSlot
}
