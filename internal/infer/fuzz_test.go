package infer_test

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/records"
)

// A draft is a specification under which the sample's records pass, unless its notes say that some will not.
func FuzzInfer(f *testing.F) {
	f.Add(`{"ts":1767225600.5,"a":[1,2.5],"user":{"e-mail":"a@b.example","l":[{"ip":"::1"}]},"a.b":"2026-01-01 00:00:00"}` + "\n" + `{"a":null,"b":""}`)
	f.Add("{\"Records\": [\n{\"n\":1e3,\"s\":[\"\"]},\n{\"n\":9007199254740993,\"\\u0073\":[]}\n]}")
	f.Add(`[{"id":1,"ID":2,"é":true},{"é":"true"}]`)
	f.Fuzz(func(t *testing.T, sample string) {
		draft, err := tryDraft(sample)
		if err != nil {
			return
		}
		text, err := draft.Dataset.YAML()
		if err != nil {
			t.Fatal(err)
		}
		ds, err := dataset.Parse(text)
		if err != nil || !reflect.DeepEqual(ds, draft.Dataset) {
			t.Fatalf("%+v reads back as %+v, %v", draft.Dataset, ds, err)
		}
		layout := decode.NewLayout(ds)
		for _, field := range ds.Fields {
			if _, err := layout.Read(field.Name); err != nil {
				t.Fatal(err)
			}
		}
		var chunk records.Chunk
		var decoder decode.Decoder
		var passed int64
		for reader := records.NewReader(strings.NewReader(sample), records.Config{RecordsPath: ds.RecordsPath}); !errors.Is(reader.Next(&chunk), io.EOF); {
			decoder.Reset(layout, chunk.Data)
			for batch := decoder.Next(); batch != nil; batch = decoder.Next() {
				passed += int64(len(batch.Sources))
				for _, rejected := range batch.Rejected {
					if rejected.Field != "" {
						t.Fatalf("%s\nholds %s: %+v", text, batch.Record(rejected.Record), rejected)
					}
				}
			}
		}
		if notes := strings.Join(draft.Notes, "\n"); passed != draft.Records && !strings.Contains(notes, "only undeclared keys") {
			t.Fatalf("%s\npasses %d of %d records, and notes %q", text, passed, draft.Records, notes)
		}
	})
}
