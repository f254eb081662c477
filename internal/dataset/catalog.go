package dataset

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// entry is a named dataset that may not have been parsed yet.
type entry struct {
	name string
	load func() (*Dataset, error)
}

// builtins maps folded names to the Logpush datasets. Each is parsed on first use, since a
// command needs one and its start-up time matters.
var builtins = sync.OnceValue(func() map[string]entry {
	files, _ := fs.Glob(builtinFiles, "builtin/*.yaml") // fails only for a malformed pattern
	entries := make(map[string]entry, len(files))
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".yaml")
		entries[Fold(name)] = entry{name, sync.OnceValues(func() (*Dataset, error) {
			s, err := readSpec(builtinFiles.ReadFile, file)
			if err != nil {
				return nil, err
			}
			return s.resolve(Dataset{})
		})}
	}
	return entries
})

func readSpec(read func(string) ([]byte, error), file string) (*spec, error) {
	text, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("read dataset specification: %w", err)
	}
	return parseSpec(file, text)
}

// Catalog holds the built-in datasets and users' own. It is safe for concurrent use.
type Catalog struct {
	user map[string]*Dataset // by folded name
}

// NewCatalog reads users' specifications. One may take a built-in dataset's name, and may extend
// a built-in dataset or another of the files, given in any order.
func NewCatalog(specFiles ...string) (*Catalog, error) {
	specs := make([]*spec, len(specFiles))
	for i, file := range specFiles {
		var err error
		if specs[i], err = readSpec(os.ReadFile, file); err != nil {
			return nil, err
		}
	}
	return newCatalog(specs)
}

// Parse reads one specification, which may extend a built-in dataset.
func Parse(yaml []byte) (*Dataset, error) {
	s, err := parseSpec("", yaml)
	if err != nil {
		return nil, err
	}
	c, err := newCatalog([]*spec{s})
	if err != nil {
		return nil, err
	}
	return c.Lookup(s.name.Value)
}

func newCatalog(specs []*spec) (*Catalog, error) {
	waiting := make(map[string]*spec, len(specs))
	for _, s := range specs {
		key := Fold(s.name.Value)
		if other, ok := waiting[key]; ok {
			return nil, s.errorf(s.name, "dataset %s is already specified in %s", other.name.Value, other.file)
		}
		if builtin, ok := builtins()[key]; ok && builtin.name != s.name.Value {
			return nil, s.errorf(s.name, "to replace the built-in dataset, spell its name %s", builtin.name)
		}
		waiting[key] = s
	}
	c := &Catalog{user: make(map[string]*Dataset, len(specs))}
	for _, s := range specs {
		if err := c.add(s, waiting, nil); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// add resolves s after whatever it extends. The chain is the specifications waiting on it.
func (c *Catalog) add(s *spec, all map[string]*spec, chain []*spec) error {
	key := Fold(s.name.Value)
	if c.user[key] != nil {
		return nil
	}
	if slices.Contains(chain, s) {
		return s.errorf(s.extends, "dataset %s extends itself, through %s", s.name.Value, s.extends.Value)
	}
	base := &Dataset{}
	if s.extends != nil {
		// A specification that extends its own name means the built-in dataset.
		if parent := all[Fold(s.extends.Value)]; parent != nil && parent != s {
			if err := c.add(parent, all, append(chain, s)); err != nil {
				return err
			}
		}
		var err error
		base, err = c.Lookup(s.extends.Value)
		if errors.As(err, new(*UnknownError)) {
			return s.errorf(s.extends, "extends unknown dataset %q%s", s.extends.Value, didYouMean(s.extends.Value, c.Names()))
		}
		if err != nil {
			return err
		}
	}
	d, err := s.resolve(*base)
	c.user[key] = d
	return err
}

// Lookup finds a dataset by name, in any letter case. It returns the same pointer each time,
// or an *UnknownError.
func (c *Catalog) Lookup(name string) (*Dataset, error) {
	if d, ok := c.user[Fold(name)]; ok {
		return d, nil
	}
	if builtin, ok := builtins()[Fold(name)]; ok {
		return builtin.load()
	}
	return nil, &UnknownError{Name: name, Suggestion: closest(name, c.Names())}
}

// Names returns the name of every dataset, sorted.
func (c *Catalog) Names() []string {
	var names []string
	for _, builtin := range builtins() {
		names = append(names, builtin.name)
	}
	for _, d := range c.user {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
