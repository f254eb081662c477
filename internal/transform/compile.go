// Package transform takes batches of records through decoding, the engine and encoding.
// The command line, previews and jobs all use this one path.
package transform

import (
	"context"
	"errors"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// Config is what a Transformer is made from.
type Config struct {
	Engine     *engine.Supervisor
	Datasets   *dataset.Catalog
	SQL        string
	TimeFormat encode.TimeFormat
}

// A Transformer is a query, ready to run. It is small, and safe for concurrent use.
type Transformer struct {
	dataset *dataset.Dataset
	layout  *decode.Layout

	// These are unset in an archive.
	query        *engine.Query
	inputColumns []int // the layout's columns that go to the engine
	shape        *encode.Shape
}

// Compile checks and plans a query. A fault in it, an unknown dataset included,
// is an *engine.SQLError; any other error means that the engine is unavailable.
func Compile(ctx context.Context, config Config) (*Transformer, error) {
	name, at, err := config.Engine.Inspect(ctx, config.SQL)
	if err != nil {
		return nil, err
	}
	ds, err := config.Datasets.Lookup(name)
	if unknown := (*dataset.UnknownError)(nil); errors.As(err, &unknown) {
		return nil, &engine.SQLError{SQL: config.SQL, Diagnostics: []engine.Diagnostic{
			{Message: unknown.Message(), Hint: unknown.Hint(), Position: at},
		}}
	} else if err != nil {
		return nil, err
	}

	t := Archive(ds)
	if t.query, err = config.Engine.Prepare(ctx, config.SQL, ds.Name, ds.Schema()); err != nil {
		return nil, err
	}
	for _, name := range t.query.Plan.GetInputColumns() {
		column, err := t.layout.Read(name)
		if err != nil {
			return nil, err
		}
		t.inputColumns = append(t.inputColumns, column)
	}
	keys, err := t.keys(t.query.Plan.GetOutputs())
	if err != nil {
		return nil, err
	}
	t.shape = encode.NewShape(keys, config.TimeFormat)
	return t, nil
}

// Archive returns a transformer without SQL, which passes each record as it was
// received and holds those that are not records of the dataset.
func Archive(ds *dataset.Dataset) *Transformer {
	return &Transformer{dataset: ds, layout: decode.NewLayout(ds)}
}

// keys translates the plan's outputs, and adds what they read to the layout.
func (t *Transformer) keys(outputs []*enginepb.Output) (keys []encode.Key, err error) {
	for _, output := range outputs {
		key := encode.Key{Name: output.GetName()}
		switch source := output.GetSource().(type) {
		case *enginepb.Output_TableColumn:
			if key.Column, err = t.layout.Read(source.TableColumn); err == nil {
				key.Source, key.Field = encode.FromInput, t.layout.Field(key.Column).Arrow()
			}
		case *enginepb.Output_ReplyColumn:
			key.Source, key.Column = encode.FromReply, int(source.ReplyColumn)
		case *enginepb.Output_Object:
			key.Source = encode.FromKeys
			key.Keys, err = t.keys(source.Object.GetFields())
		case *enginepb.Output_Undeclared:
			key.Source = encode.FromUndeclared
			t.layout.CarryUndeclared(source.Undeclared.GetShadowed())
		default:
			err = errors.New("the engine's plan has an output without a source")
		}
		if origin := output.GetOmitIfAbsent(); err == nil && origin != "" && key.Source != encode.FromKeys {
			key.Optional = true
			key.Origin, err = t.layout.Watch(origin)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Dataset returns the dataset that the transformer reads.
func (t *Transformer) Dataset() *dataset.Dataset { return t.dataset }

// EngineCrashes counts the engine crashes and timeouts that its batches have met.
func (t *Transformer) EngineCrashes() int64 {
	if t.query == nil {
		return 0
	}
	return t.query.Crashes()
}

// Close frees what the engine keeps for the transformer.
func (t *Transformer) Close() {
	if t.query != nil {
		t.query.Close()
	}
}
