package backtest

import (
	"cmp"
	"context"
	"hash/maphash"
	"net/netip"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/redact"
	"github.com/deliver-logs/deliver/internal/transform"
)

// maxHeldCauses bounds the list in a report.
const maxHeldCauses = 20

type fate uint8

const (
	filtered fate = iota
	passed
	held
)

// An outcome is what a version made of one record, small enough to keep for a whole batch.
type outcome struct {
	fate     fate
	rowsHash uint64
}

var hashSeed = maphash.MakeSeed()

// A version is one side of a backtest, and its running totals.
type version struct {
	transformer *transform.Transformer
	tags        *tags
	outputs     names

	totals     Totals
	heldFor    map[HeldCause]int64
	fieldBytes map[string]int64
	exposures  []Exposure // by place
	text       outputText
}

func newVersion(ctx context.Context, t *transform.Transformer, tags *tags) (*version, error) {
	lineage, err := t.Lineage(ctx)
	if err != nil {
		return nil, err
	}
	v := &version{transformer: t, tags: tags, outputs: names{}, heldFor: map[HeldCause]int64{}, fieldBytes: map[string]int64{}}
	for _, field := range lineage.Fields {
		v.outputs.add(field.GetName()[0])
	}
	for range tags.places {
		v.exposures = append(v.exposures, Exposure{Outputs: []string{}})
	}
	return v, nil
}

func (v *version) run(ctx context.Context, batch transform.Batch, records []record) ([]outcome, error) {
	outcomes := make([]outcome, len(records))
	return outcomes, v.transformer.Run(ctx, batch, func(out *transform.Output) error {
		v.totals.Passed += out.Counts.Passed
		v.totals.Filtered += out.Counts.Filtered
		v.totals.FilteredByNull += out.Counts.FilteredByNull
		v.totals.Rows += out.Counts.Rows
		v.totals.Bytes += int64(len(out.Data))
		for _, h := range out.Held {
			outcomes[h.Index].fate = held
			v.hold(h.Field, h.Reason)
		}
		data, start := string(out.Data), int32(0)
		for i, source := range out.Sources {
			if i+1 < len(out.Sources) && out.Sources[i+1] == source {
				continue
			}
			rows := data[start:out.Ends[i]]
			outcomes[source] = outcome{passed, maphash.String(hashSeed, rows)}
			v.examine(rows, v.tags.valuesOf(&records[source]))
			if start = out.Ends[i]; ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}

func (v *version) hold(field, reason string) {
	v.totals.Held++
	v.heldFor[HeldCause{Field: field, Reason: reason}]++
}

// examine measures all the rows of one record, and looks in them for its tagged values.
func (v *version) examine(rows string, values []taggedValue) {
	v.text.reset()
	for row := range strings.Lines(rows) {
		for key, value := range gjson.Parse(row).ForEach {
			// Any other key came from the record, and may be as sensitive as a value.
			name := cmp.Or(v.outputs.find(key.Str), redact.Undeclared)
			v.fieldBytes[name] += int64(len(key.Raw) + len(value.Raw) + len(":,"))
			if len(values) > 0 {
				v.text.add(name, value)
			}
		}
	}
	for _, value := range values {
		output, found := v.text.find(value.text)
		if !found {
			continue
		}
		exposure := &v.exposures[value.place]
		exposure.Unchanged++
		if address, err := netip.ParseAddr(value.text); err == nil && address.Is6() {
			exposure.IPv6++
		}
		if i, listed := slices.BinarySearch(exposure.Outputs, output); !listed {
			exposure.Outputs = slices.Insert(exposure.Outputs, i, output)
		}
	}
}

func (v *version) summary() Totals {
	causes := []HeldCause{}
	for cause, count := range v.heldFor {
		causes = append(causes, HeldCause{cause.Field, cause.Reason, count})
	}
	slices.SortFunc(causes, func(a, b HeldCause) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Reason, b.Reason))
	})
	v.totals.HeldFor = causes[:min(len(causes), maxHeldCauses)]
	return v.totals
}

// names matches keys as records' keys are matched to fields: exactly, or else ignoring case.
type names map[string]string

func (n names) add(name string) {
	if folded := dataset.Fold(name); n[folded] == "" {
		n[folded] = name
	}
	n[name] = name
}

func (n names) find(key string) string {
	if name, ok := n[key]; ok {
		return name
	}
	return n[dataset.Fold(key)]
}
