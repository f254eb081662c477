// Package generate makes seeded, realistic records for any dataset. Addresses and host names
// come from the ranges and domains reserved for documentation.
package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// DefaultStart is fixed, so that a seed always gives the same bytes.
var DefaultStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Config selects what to make.
type Config struct {
	Seed uint64
	// Fields limits records to these fields, in this order. Empty means all.
	Fields []string
	// Start is the time of the first record; times rise by about a millisecond a record.
	Start time.Time
}

// Generator makes the records of one dataset. It is not safe for concurrent use.
type Generator struct {
	columns []column
	event   event
}

type column struct {
	prefix []byte // punctuation and key
	value  value
}

// value appends one JSON value that suits the event.
type value func(dst []byte, e *event) []byte

// New fails if cfg.Fields names a field twice, or one that ds lacks.
func New(ds *dataset.Dataset, cfg Config) (*Generator, error) {
	fields, err := selectFields(ds, cfg.Fields)
	if err != nil {
		return nil, err
	}
	if cfg.Start.IsZero() {
		cfg.Start = DefaultStart
	}
	// A timestamp is nanoseconds in 64 bits, and the records need room to go on.
	if year := cfg.Start.Year(); year < 1678 || year > 2260 {
		return nil, errors.New("the start must lie in the years 1678 to 2260")
	}
	g := &Generator{event: event{rng: rand.New(rand.NewPCG(cfg.Seed, 0)), time: cfg.Start.UTC()}}
	before := byte('{')
	for _, f := range fields {
		key, err := json.Marshal(f.Name)
		if err != nil {
			return nil, err
		}
		g.columns = append(g.columns, column{slices.Concat([]byte{before}, key, []byte{':'}), valueFor(f, f.Name == ds.TimeField)})
		before = ','
	}
	return g, nil
}

func selectFields(ds *dataset.Dataset, names []string) ([]dataset.Field, error) {
	if len(names) == 0 {
		return ds.Fields, nil
	}
	var fields []dataset.Field
	for _, name := range names {
		f, ok := ds.Field(name)
		if !ok {
			return nil, ds.UnknownField(name)
		}
		if slices.Contains(fields, f) {
			return nil, fmt.Errorf("field %q is named twice", f.Name)
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// Append appends the next record and its newline.
func (g *Generator) Append(dst []byte) []byte {
	g.event.next()
	for _, c := range g.columns {
		dst = c.value(append(dst, c.prefix...), &g.event)
	}
	return append(dst, "}\n"...)
}

// event holds what several fields of one record must agree on.
type event struct {
	rng *rand.Rand

	time                      time.Time
	host, method, contentType string
	path                      []byte
	status, size              int
}

func (e *event) next() {
	e.time = e.time.Add(time.Duration(e.rng.IntN(2000)) * time.Microsecond)
	e.host, e.status = hosts.pick(e), statuses.pick(e)
	r := routes.pick(e)
	e.method, e.contentType, e.size = r.method, r.contentType, 200+e.skewed(200_000)
	e.path = append(e.path[:0], r.prefix...)
	if r.idDigits > 0 {
		e.path = append(e.appendHex(e.path, r.idDigits), r.suffix...)
	}
}

// skewed returns a number below limit, small ones most often, as with sizes and delays.
func (e *event) skewed(limit int) int {
	return e.rng.IntN(1 + e.rng.IntN(1+e.rng.IntN(limit)))
}

func (e *event) appendHex(dst []byte, digits int) []byte {
	var bits uint64
	for i := range digits {
		if i%16 == 0 {
			bits = e.rng.Uint64()
		}
		dst = append(dst, "0123456789abcdef"[bits&15])
		bits >>= 4
	}
	return dst
}

// choices lists each choice as many times as its weight.
type choices[T any] []T

func (c choices[T]) with(weight int, items ...T) choices[T] {
	return append(c, slices.Repeat(items, weight)...)
}

func (c choices[T]) pick(e *event) T { return c[e.rng.IntN(len(c))] }
