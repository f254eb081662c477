// Package redact judges a query's lineage against its dataset's tags: which tagged
// values can get out, and whether a function known to protect them stands in the way.
package redact

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
	"github.com/deliver-logs/deliver/internal/transform"
)

// The two things that can tell of a record without being an output field.
const (
	Conditions = "WHERE"
	Undeclared = "*"
)

// Status is how a value gets out.
type Status string

// The statuses, from best to worst.
const (
	Untagged  Status = "untagged"
	Protected Status = "protected"
	Accepted  Status = "accepted" // unproven, in an output that the user has accepted
	Unproven  Status = "unproven"
	Raw       Status = "raw"
)

var severity = []Status{Untagged, Protected, Accepted, Unproven, Raw}

func worse(a, b Status) Status {
	return severity[max(slices.Index(severity, a), slices.Index(severity, b))]
}

// A Report has each output field in order, then Undeclared and Conditions if the query has them.
type Report struct {
	Dataset string         `json:"dataset"`
	Outputs []TracedOutput `json:"outputs"`
	// Problems say how the query breaks the policy. None means that it does not.
	Problems []string `json:"problems"`
}

// A TracedOutput is one field of the output. The field of a struct is named with dots.
type TracedOutput struct {
	Name    string `json:"name"`
	Status  Status `json:"status" enum:"untagged,protected,accepted,unproven,raw" doc:"The worst of its sources"`
	Sources []Flow `json:"sources"`
}

// A Flow is one way in which a part of a record reaches an output.
type Flow struct {
	Field  string      `json:"field" doc:"The dataset's field, and any path into it"`
	Tag    dataset.Tag `json:"tag,omitempty"`
	Status Status      `json:"status" enum:"untagged,protected,accepted,unproven,raw"`
	Via    string      `json:"via,omitempty" doc:"What is done to the value on its way"`
}

// Check traces a transformer and judges it. An error says nothing about the policy.
func Check(ctx context.Context, t *transform.Transformer, policy Policy) (*Report, error) {
	lineage, err := t.Lineage(ctx)
	if err != nil {
		return nil, err
	}
	ds := t.Dataset()
	j := judge{policy: policy, tags: map[string][]dataset.Tagging{}}
	for _, tagging := range ds.Tags {
		j.tags[tagging.Field] = append(j.tags[tagging.Field], tagging)
	}
	report := &Report{Dataset: ds.Name, Outputs: []TracedOutput{}}
	for _, field := range lineage.Fields {
		report.Outputs = append(report.Outputs, j.output(field.GetName(), j.sources(field.GetOrigins())))
	}
	if lineage.Undeclared {
		unknown := Flow{Field: "undeclared keys", Tag: anyTag, Status: Unproven}
		report.Outputs = append(report.Outputs, j.output([]string{Undeclared}, []Flow{unknown}))
	}
	if len(lineage.Conditions) > 0 {
		report.Outputs = append(report.Outputs, j.output([]string{Conditions}, j.sources(lineage.Conditions)))
	}
	report.Problems = policy.problems(ds, report.Outputs)
	return report, nil
}

// anyTag is the tag of a value of which nothing is known.
const anyTag dataset.Tag = "any"

type judge struct {
	policy Policy
	tags   map[string][]dataset.Tagging // by field
}

func (j judge) output(name []string, sources []Flow) TracedOutput {
	out := TracedOutput{Name: strings.Join(name, "."), Status: Untagged, Sources: []Flow{}}
	accepted := slices.Contains(j.policy.Accept, out.Name) || slices.Contains(j.policy.Accept, name[0])
	seen := map[Flow]bool{}
	for _, source := range sources {
		if accepted && source.Status == Unproven {
			source.Status = Accepted
		}
		if !seen[source] {
			seen[source] = true
			out.Status, out.Sources = worse(out.Status, source.Status), append(out.Sources, source)
		}
	}
	return out
}

func (j judge) sources(origins []*enginepb.Origin) (sources []Flow) {
	for _, origin := range origins {
		read := dataset.Tagging{Field: origin.GetColumn(), Path: strings.Join(origin.GetPath(), ".")}
		via, before := describe(origin.GetOperations()), len(sources)
		for _, tagged := range j.tags[read.Field] {
			source := Flow{Field: tagged.Name(), Tag: tagged.Tag, Status: Unproven, Via: via}
			switch whole := contains(read.Path, tagged.Path); {
			case whole && via == "":
				source.Status = Raw
			case whole:
			case contains(tagged.Path, read.Path):
				// A part of a tagged value, such as one cookie, may or may not be the sensitive one.
				source.Field, source.Via = read.Name(), cmp.Or(via, "a part of "+tagged.Name())
			default:
				continue
			}
			if protects(withoutUnnest(origin.GetOperations()), tagged.Tag) {
				source.Status = Protected
			}
			sources = append(sources, source)
		}
		if len(sources) == before {
			sources = append(sources, Flow{Field: read.Name(), Status: Untagged, Via: via})
		}
	}
	return sources
}

// withoutUnnest drops the last step of a condition that is only an array's length, which tells no more than the array.
func withoutUnnest(operations []*enginepb.Operation) []*enginepb.Operation {
	if last := len(operations) - 1; last >= 0 && operations[last].GetName() == "UNNEST" {
		return operations[:last]
	}
	return operations
}

// contains reports whether the JSON at one path has that at another in it, or is it.
func contains(outer, inner string) bool {
	return outer == "" || strings.HasPrefix(dataset.Fold(inner)+".", dataset.Fold(outer)+".")
}

// describe shows arguments only where they decide the verdict. Others could hold a salt.
func describe(operations []*enginepb.Operation) string {
	steps := make([]string, len(operations))
	for i, op := range operations {
		steps[i] = op.GetName()
		switch _, known := protections[op.GetName()]; {
		case known && !op.GetConstantArguments():
			steps[i] += " with arguments that vary"
		case known:
			steps[i] += "(" + strings.Join(op.GetArguments(), ", ") + ")"
		}
	}
	return strings.Join(slices.Compact(steps), ", then ")
}
