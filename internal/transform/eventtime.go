package transform

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/encode"
)

// usualTimeNames are what queries call an event's time, best first.
var usualTimeNames = []string{"@timestamp", "timestamp", "event_time", "_time", "time", "unix_ts", "ts"}

// An eventTime is where a plan finds each row's time. The zero value finds none.
type eventTime struct {
	name   string
	wanted bool          // whether to fill Output.Times
	shape  *encode.Shape // prints the value alone
	column int           // of the layout, for verbatim rows, which have no shape
}

// TimeField names the output that holds a row's time, or is empty if there is none.
func (t *Transformer) TimeField() string { return t.plan.Load().time.name }

// watchRecordTime takes the time from verbatim records. One that cannot be read holds no record.
func (p *plan) watchRecordTime(ds *dataset.Dataset, options Options) (err error) {
	p.time = eventTime{name: ds.TimeField, wanted: options.Times && ds.TimeField != ""}
	if p.time.wanted {
		p.time.column, err = p.layout.Watch(ds.TimeField)
	}
	return err
}

// chooseTime looks only among the printed keys: a time that the query dropped or blurred must not leave beside the row.
func (p *plan) chooseTime(ds *dataset.Dataset, keys []encode.Key, options Options) error {
	key, found := p.guessTime(ds, keys)
	if options.TimeField != "" {
		var err error
		if key, err = findByName(keys, options.TimeField, func(k encode.Key) string { return k.Name }); err != nil {
			return &OptionError{"time_field", err.Error()}
		}
		if found = canBeTime(key); !found {
			return &OptionError{"time_field", key.Name + " is not a timestamp, a number or a string"}
		}
	}
	if found {
		alone := encode.Format{Punctuation: &encode.Punctuation{}, Template: []encode.Token{{Field: key.Name}}}
		p.time = eventTime{name: key.Name, wanted: options.Times, shape: encode.NewShape([]encode.Key{key}, encode.TimeAuto, alone)}
	}
	return nil
}

func (p *plan) guessTime(ds *dataset.Dataset, keys []encode.Key) (encode.Key, bool) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(k encode.Key) bool { return !canBeTime(k) })
	readsTime := slices.Contains(p.query.Plan.GetInputColumns(), ds.TimeField)
	mayBeDerived := func(k encode.Key) bool { return k.Source == encode.FromReply && readsTime }
	isTimestamp := func(k encode.Key) bool { return k.Field.Type.ID() == arrow.TIMESTAMP }

	rules := []func(encode.Key) bool{
		func(k encode.Key) bool { return dataset.Fold(k.Name) == dataset.Fold(ds.TimeField) },
		func(k encode.Key) bool { return k.Source == encode.FromInput && k.Field.Name == ds.TimeField },
	}
	for _, name := range usualTimeNames {
		rules = append(rules, func(k encode.Key) bool { return dataset.Fold(k.Name) == name && (isTimestamp(k) || mayBeDerived(k)) })
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(keys, rule); i >= 0 {
			return keys[i], true
		}
	}
	if keys = slices.DeleteFunc(keys, func(k encode.Key) bool { return !isTimestamp(k) || !mayBeDerived(k) }); len(keys) == 1 {
		return keys[0], true
	}
	return encode.Key{}, false
}

func canBeTime(key encode.Key) bool {
	if key.Source != encode.FromInput && key.Source != encode.FromReply {
		return false
	}
	id := key.Field.Type.ID()
	return id == arrow.TIMESTAMP || id == arrow.STRING || arrow.IsInteger(id) || arrow.IsFloating(id)
}

// noteTime reads a row's time as a record's timestamp is read.
func (r *run) noteTime(replyRow, inputRow int) {
	var nanos int64
	var ok bool
	if r.plan.time.shape == nil {
		nanos, ok = r.decoded.Time(inputRow, r.plan.time.column)
	} else if nanos, ok = r.times.Instant(replyRow, inputRow); !ok {
		r.timeText = r.times.Append(r.timeText[:0], replyRow, inputRow)
		nanos, ok = decode.ParseTime(bytes.Trim(r.timeText, `"`))
	}
	if !ok {
		nanos = 0
	}
	r.output.Times = append(r.output.Times, nanos)
}
