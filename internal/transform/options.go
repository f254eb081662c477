package transform

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// Options shape what a query yields, and can only narrow it. The zero value gives all of it as NDJSON.
type Options struct {
	Format encode.Format
	// Fields, if any, chooses and orders the query's outputs.
	Fields []string
	// SampleRate is the share of passing records to keep; the others count as filtered. Zero keeps all.
	SampleRate float64
	// Verbatim prints each passing record as it was received. It is only for a query that stands in for none.
	Verbatim bool
	// Times asks for Output.Times, from the output that TimeField names or else the one that looks right.
	Times     bool
	TimeField string
}

// An OptionError is an option that does not suit the query.
type OptionError struct {
	Option  string // as output_options spells it
	Message string
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Message }

// ErrColumnsChanged ends a transformer of typed rows whose query a new engine gives other types. Compile it again.
var ErrColumnsChanged = errors.New("the new engine gives the query other column types")

// Fields describes the columns of the rows.
func (t *Transformer) Fields() []arrow.Field {
	if shape := t.plan.Load().shape; shape != nil {
		return shape.Fields()
	}
	return nil
}

// arrange prepares to print the outputs that the options choose. Others are not even decoded.
func (p *plan) arrange(ds *dataset.Dataset, config Config, stale *plan) error {
	if config.Options.Verbatim {
		return p.watchRecordTime(ds, config.Options)
	}
	outputs, format, err := chooseOutputs(p.query.Plan.GetOutputs(), config.Options)
	if err != nil {
		return err
	}
	keys, err := p.keys(outputs)
	if err != nil {
		return err
	}
	schema, err := flight.DeserializeSchema(p.query.Plan.GetOutputSchema(), memory.DefaultAllocator)
	if err == nil {
		err = describeKeys(keys, schema.Fields())
	}
	if err != nil {
		return fmt.Errorf("read the schema of the engine's plan: %w", err)
	}
	p.shape = encode.NewShape(keys, config.TimeFormat, format)
	if stale != nil && format.Syntax == encode.Cells && !reflect.DeepEqual(p.shape.Fields(), stale.shape.Fields()) {
		return ErrColumnsChanged
	}
	return p.chooseTime(ds, keys, config.Options)
}

// describeKeys gives computed keys their types.
func describeKeys(keys []encode.Key, fields []arrow.Field) error {
	byName := make(map[string]arrow.Field, len(fields))
	for _, field := range fields {
		byName[field.Name] = field
	}
	for i := range keys {
		key := &keys[i]
		field, ok := byName[key.Name]
		object, isObject := field.Type.(*arrow.StructType)
		switch {
		case key.Source == encode.FromInput, key.Source == encode.FromUndeclared:
		case key.Source == encode.FromReply && ok:
			key.Field = field
		case key.Source == encode.FromKeys && isObject:
			if err := describeKeys(key.Keys, object.Fields()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("it does not describe %q", key.Name)
		}
	}
	return nil
}

// chooseOutputs returns the outputs that will be printed, and the format with their names as they spell them.
func chooseOutputs(outputs []*enginepb.Output, options Options) ([]*enginepb.Output, encode.Format, error) {
	format := options.Format
	if len(options.Fields) > 0 {
		var chosen []*enginepb.Output
		for _, name := range options.Fields {
			output, err := findByName(outputs, name, (*enginepb.Output).GetName)
			if err != nil {
				return nil, format, &OptionError{"field_names", err.Error()}
			}
			if slices.ContainsFunc(chosen, func(o *enginepb.Output) bool { return o.GetName() == output.GetName() }) {
				return nil, format, &OptionError{"field_names", output.GetName() + " is listed twice"}
			}
			// A listed field prints even if the record lacks it.
			chosen = append(chosen, &enginepb.Output{Name: output.GetName(), Source: output.GetSource()})
		}
		outputs = chosen
	}
	if format.Template == nil {
		return outputs, format, nil
	}

	var used []*enginepb.Output
	format.Template = slices.Clone(format.Template)
	for i, token := range format.Template {
		if token.Field == "" {
			continue
		}
		output, err := findByName(outputs, token.Field, (*enginepb.Output).GetName)
		switch {
		case err == nil:
			if format.Template[i].Field = output.GetName(); !slices.Contains(used, output) {
				used = append(used, output)
			}
		case len(options.Fields) == 0:
			return nil, format, &OptionError{"record_template", err.Error()}
		}
	}
	return used, format, nil
}

// findByName matches as SQL does: exactly, or else ignoring case.
func findByName[T any](items []T, name string, nameOf func(T) string) (found T, err error) {
	known := dataset.Dataset{Name: "the output"}
	alike := 0
	for _, item := range items {
		switch candidate := nameOf(item); candidate {
		case "":
		case name:
			return item, nil
		default:
			if dataset.Fold(candidate) == dataset.Fold(name) {
				found, alike = item, alike+1
			}
			known.Fields = append(known.Fields, dataset.Field{Name: candidate})
		}
	}
	if alike != 1 {
		err = known.UnknownField(name)
	}
	return found, err
}

// A sampler decides by a record's number alone, so that a retry chooses the same records.
type sampler struct {
	seed uint64
	rate float64
}

func newSampler(seed uint64, rate float64) sampler { return sampler{seed, cmp.Or(rate, 1)} }

func (s sampler) keeps(record int) bool {
	if s.rate >= 1 {
		return true
	}
	// SplitMix64.
	x := (s.seed + uint64(record) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return float64((x^x>>31)>>11) < s.rate*(1<<53)
}
