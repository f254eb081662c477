package dataset

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/deliver-logs/deliver/internal/yamlfile"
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
	files map[string]*Dataset // by folded name
	// added lie over the files, as those do over the built-in datasets.
	added atomic.Pointer[map[string]*Dataset]
}

// NewCatalog reads users' specifications. One may take a built-in dataset's name, and may extend
// a built-in dataset or another of the files, given in any order.
func NewCatalog(specFiles ...string) (*Catalog, error) {
	specs := make([]*spec, len(specFiles))
	for i, file := range specFiles {
		var err error
		if specs[i], err = readSpec(yamlfile.Read, file); err != nil {
			return nil, err
		}
	}
	c, err := newCatalog(nil, specs)
	if err != nil {
		return nil, err
	}
	return &Catalog{files: *c.added.Load()}, nil
}

// A Text is a specification that is not in a file of its own. Errors name it by its Source.
type Text struct{ Source, YAML string }

// Name returns the name that the specification declares.
func (t Text) Name() (string, error) {
	s, err := parseSpec(t.Source, []byte(t.YAML))
	if err != nil {
		return "", err
	}
	return s.name.Value, nil
}

// With returns a catalog of c's files and these texts, which may extend or replace the files' datasets.
func (c *Catalog) With(texts ...Text) (*Catalog, error) {
	specs := make([]*spec, len(texts))
	for i, text := range texts {
		var err error
		if specs[i], err = parseSpec(text.Source, []byte(text.YAML)); err != nil {
			return nil, err
		}
	}
	return newCatalog(c.files, specs)
}

// Adopt gives c the datasets of a catalog that its With returned, in place of any adopted before.
func (c *Catalog) Adopt(other *Catalog) { c.added.Store(other.added.Load()) }

// Parse reads one specification, which may extend a built-in dataset.
func Parse(yaml []byte) (*Dataset, error) {
	c, name, err := parseCatalog(yaml)
	if err != nil {
		return nil, err
	}
	return c.Lookup(name)
}

// ParseCatalog returns the built-in datasets together with the one that a specification declares.
func ParseCatalog(yaml []byte) (*Catalog, error) {
	c, _, err := parseCatalog(yaml)
	return c, err
}

func parseCatalog(yaml []byte) (c *Catalog, name string, err error) {
	s, err := parseSpec("", yaml)
	if err != nil {
		return nil, "", err
	}
	c, err = newCatalog(nil, []*spec{s})
	return c, s.name.Value, err
}

func newCatalog(files map[string]*Dataset, specs []*spec) (*Catalog, error) {
	waiting := make(map[string]*spec, len(specs))
	for _, s := range specs {
		key := Fold(s.name.Value)
		if other, ok := waiting[key]; ok {
			return nil, s.errorf(s.name, "dataset %s is already specified in %s", other.name.Value, other.file)
		}
		if builtin, ok := builtins()[key]; ok && builtin.name != s.name.Value {
			return nil, s.errorf(s.name, "to replace the built-in dataset, spell its name %s", builtin.name)
		}
		if file, ok := files[key]; ok && file.Name != s.name.Value {
			return nil, s.errorf(s.name, "to replace the dataset from a file, spell its name %s", file.Name)
		}
		waiting[key] = s
	}
	c := &Catalog{files: files}
	c.added.Store(&map[string]*Dataset{})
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
	if c.addedDatasets()[key] != nil {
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
	c.addedDatasets()[key] = d
	return err
}

func (c *Catalog) addedDatasets() map[string]*Dataset {
	if added := c.added.Load(); added != nil {
		return *added
	}
	return nil
}

// Lookup finds a dataset by name, in any letter case. Until an Adopt it returns the same pointer
// each time. Its error is an *UnknownError.
func (c *Catalog) Lookup(name string) (*Dataset, error) {
	if d := cmp.Or(c.addedDatasets()[Fold(name)], c.files[Fold(name)]); d != nil {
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
	for _, layer := range []map[string]*Dataset{c.files, c.addedDatasets()} {
		for _, d := range layer {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
