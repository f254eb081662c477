package api

import (
	"encoding/json"
	"math"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// optional is a key of a request body for which absent and null differ.
type optional[T any] struct {
	sent, null bool
	value      T // zero if null
	text       string
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	*o = optional[T]{sent: true, null: string(text) == "null", text: string(text)}
	return json.Unmarshal(text, &o.value)
}

// Schema is that of T. Huma lets any key that is not required be null.
func (optional[T]) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

// applyTo sets the target if the key was sent: null sets it to its zero value.
func (o optional[T]) applyTo(target *T) {
	if o.sent {
		*target = o.value
	}
}

// orNull is the value as a reply shows it: null if it is zero.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// timeOrNull is a time as Logpush prints it, in whole seconds.
func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(wholeSeconds(t))
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// mapSlice converts each item. The result is never nil, so it prints as [] and not null.
func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// tryMapSlice is mapSlice for a conversion that can fail.
func tryMapSlice[From, To any](items []From, convert func(From) (To, error)) (converted []To, err error) {
	converted = make([]To, len(items))
	for i, item := range items {
		if converted[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// list passes on a call's results, with a slice that prints as [] and not null.
func list[T any](items []T, err error) ([]T, error) {
	if items == nil {
		items = []T{}
	}
	return items, err
}

// representable clamps a time to those that positive 64-bit nanoseconds can hold. One outside
// them would wrap around in the log or the store, or be taken for no time at all.
func representable(t time.Time) time.Time {
	earliest, latest := time.Unix(1, 0), time.Unix(0, math.MaxInt64)
	switch {
	case t.Before(earliest):
		return earliest
	case t.After(latest):
		return latest
	}
	return t
}
