package transform

import (
	"context"
	"fmt"
	"slices"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// Lineage is all that a transformer's rows can tell of their records.
type Lineage struct {
	// Fields are those that are printed, in order.
	Fields []*enginepb.Lineage
	// Conditions decide which records give rows.
	Conditions []*enginepb.Origin
	// Undeclared is set if rows carry their records' undeclared keys.
	Undeclared bool
}

// Lineage asks the engine to trace the query, and applies the options to its answer.
func (t *Transformer) Lineage(ctx context.Context) (Lineage, error) {
	query := t.plan.Load().query
	if query == nil || t.config.Options.Verbatim {
		whole := Lineage{Undeclared: true}
		for _, f := range t.dataset.Fields {
			whole.Fields = append(whole.Fields, &enginepb.Lineage{Name: []string{f.Name}, Origins: []*enginepb.Origin{{Column: f.Name}}})
		}
		return whole, nil
	}
	outputs, _, err := chooseOutputs(query.Plan.GetOutputs(), t.config.Options)
	if err != nil {
		return Lineage{}, err
	}
	traced, err := t.config.Engine.Trace(ctx, t.source())
	if err != nil {
		return Lineage{}, err
	}
	byOutput := map[string][]*enginepb.Lineage{}
	for _, field := range traced.GetFields() {
		if name := field.GetName(); len(name) > 0 {
			byOutput[name[0]] = append(byOutput[name[0]], field)
		}
	}
	isUndeclared := func(output *enginepb.Output) bool { return output.GetUndeclared() != nil }
	lineage := Lineage{Conditions: traced.GetConditions(), Undeclared: slices.ContainsFunc(outputs, isUndeclared)}
	for _, output := range outputs {
		if isUndeclared(output) {
			continue
		}
		fields := byOutput[output.GetName()]
		if len(fields) == 0 {
			return Lineage{}, fmt.Errorf("the engine did not trace %q", output.GetName())
		}
		lineage.Fields = append(lineage.Fields, fields...)
	}
	return lineage, nil
}
