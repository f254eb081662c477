package transform_test

import (
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

// A field that is only copied is printed from the raw text, where the fields that the query drops lie too.
func TestCopiedFieldsPrintAsThoseThatTheEngineReads(t *testing.T) {
	const (
		nested  = "named_struct('s', s, 'n', n, 'b', b, 'o', o)"
		outputs = "SELECT " + nested + " AS first, s, n, b, o, " + nested + " AS last FROM t"
		reading = " WHERE concat(s, n, b, o->>'k') IS NOT NULL"
	)
	config := transform.Config{
		Engine:   enginetest.Start(t),
		Datasets: catalogWith(t, "{name: t, fields: {secret: string, s: string, n: int, b: bool, o: object}}"),
	}
	input := strings.Repeat(`{"secret":"canary","s":"text","n":12,"b":true,"o":{"k":1}}`+"\n"+`{"s":null,"secret":"canary"}`+"\n", 100)
	for _, format := range []encode.Format{{}, {OmitNulls: true}, {StringifyObjects: true}, {Syntax: encode.CSV}} {
		var results [2]result
		for i, sql := range []string{outputs, outputs + reading} {
			config.SQL, config.Options.Format = sql, format
			transformer, err := transform.Compile(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			results[i].run(t, transformer, input)
		}
		if got, want := results[0].String(), results[1].String(); got != want || strings.Count(want, "text") != 300 {
			t.Errorf("%+v:\ngot  %.300s\nwant %.300s", format, got, want)
		}
	}
}
