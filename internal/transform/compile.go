// Package transform takes batches of records through decoding, the engine and encoding.
// The command line, previews and jobs all use this one path.
package transform

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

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
	Options    Options
	// Filter, if any, is a SQL condition on the dataset's fields that records must meet before the query sees them.
	Filter string
	// Parameters are the filter's $1, $2 and so on: each a string, int64, float64 or bool.
	Parameters []any
	// Label names the query in the engine's list of running plans.
	Label string
}

// A Transformer is a query, ready to run. It is small, and safe for concurrent use.
type Transformer struct {
	config  Config
	dataset *dataset.Dataset
	plan    atomic.Pointer[plan]
	whole   func() wholeRecord

	replanning     sync.Mutex
	earlierCrashes atomic.Int64 // those of the plans that it has replaced
}

// A plan is how one engine binary and this process divide a query's work.
type plan struct {
	layout *decode.Layout
	time   eventTime

	// These are unset in an archive.
	query        *engine.Query
	inputColumns []int         // the layout's columns that go to the engine
	shape        *encode.Shape // nil for verbatim rows too
}

// Compile checks and plans a query. A fault in it, an unknown dataset included,
// is an *engine.SQLError, and one in the options an *OptionError; any other error
// means that the engine is unavailable.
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

	t := newTransformer(config, ds)
	if err := t.replan(ctx, nil); err != nil {
		return nil, err
	}
	return t, nil
}

func newTransformer(config Config, ds *dataset.Dataset) *Transformer {
	return &Transformer{config: config, dataset: ds, whole: sync.OnceValue(func() wholeRecord { return newWholeRecord(ds) })}
}

// Archive returns a transformer without SQL, which passes each record as it was
// received, or a Cap'n Proto message as JSON, and holds those that are not records of the dataset.
func Archive(ds *dataset.Dataset) *Transformer {
	t := newTransformer(Config{}, ds)
	t.plan.Store(&plan{layout: decode.NewLayout(ds)})
	return t
}

// TimedArchive is Archive with Output.Times, if the dataset has a time field.
func TimedArchive(ds *dataset.Dataset) (*Transformer, error) {
	t := Archive(ds)
	return t, t.plan.Load().watchRecordTime(ds, Options{Times: true})
}

// replan replaces a stale plan, unless another run has done so.
func (t *Transformer) replan(ctx context.Context, stale *plan) (err error) {
	t.replanning.Lock()
	defer t.replanning.Unlock()
	if t.plan.Load() != stale {
		return nil
	}
	p := &plan{layout: decode.NewLayout(t.dataset)}
	if p.query, err = t.config.Engine.Prepare(ctx, t.source()); err != nil {
		return err
	}
	for _, name := range p.query.Plan.GetInputColumns() {
		column, err := p.layout.Read(name)
		if err != nil {
			return err
		}
		p.inputColumns = append(p.inputColumns, column)
	}
	if err := p.arrange(t.dataset, t.config, stale); err != nil {
		return err
	}
	t.plan.Store(p)
	if stale != nil {
		t.earlierCrashes.Add(stale.query.Crashes())
	}
	return nil
}

func (t *Transformer) source() engine.Source {
	return engine.Source{
		SQL: t.config.SQL, Table: t.dataset.Name, Schema: t.dataset.Schema(),
		Filter: t.config.Filter, Parameters: t.config.Parameters, Label: t.config.Label,
	}
}

// keys translates the plan's outputs, and adds what they read to the layout.
func (p *plan) keys(outputs []*enginepb.Output) (keys []encode.Key, err error) {
	for _, output := range outputs {
		key := encode.Key{Name: output.GetName()}
		switch source := output.GetSource().(type) {
		case *enginepb.Output_TableColumn:
			if key.Column, err = p.layout.Copy(source.TableColumn); err == nil {
				key.Source, key.Field = encode.FromInput, p.layout.Field(key.Column).Arrow()
			}
		case *enginepb.Output_ReplyColumn:
			key.Source, key.Column = encode.FromReply, int(source.ReplyColumn)
		case *enginepb.Output_Object:
			key.Source = encode.FromKeys
			key.Keys, err = p.keys(source.Object.GetFields())
		case *enginepb.Output_Undeclared:
			key.Source = encode.FromUndeclared
			p.layout.CarryUndeclared(source.Undeclared.GetShadowed())
		default:
			err = errors.New("the engine's plan has an output without a source")
		}
		if origin := output.GetOmitIfAbsent(); err == nil && origin != "" && key.Source != encode.FromKeys {
			key.Optional = true
			key.Origin, err = p.layout.Watch(origin)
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
	if query := t.plan.Load().query; query != nil {
		return t.earlierCrashes.Load() + query.Crashes()
	}
	return 0
}

// Close frees what the engine keeps for the transformer.
func (t *Transformer) Close() {
	if query := t.plan.Load().query; query != nil {
		query.Close()
	}
}
