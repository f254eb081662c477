//go:build integration

package capnp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

// tool runs the real capnp with a dataset's schema.
func tool(t *testing.T, ds *dataset.Dataset, input []byte, args ...string) []byte {
	t.Helper()
	schema := filepath.Join(t.TempDir(), "schema.capnp")
	must(0, os.WriteFile(schema, must(capnp.Schema(ds))(t), 0o600))(t)
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "capnp", append(args, schema, capnp.StructName(ds))...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("capnp %s for %s: %v\n%.2000s", args, ds.Name, err, &complaints)
	}
	return output
}

// asText writes JSON records in Cap'n Proto's text format, by their names alone.
func asText(t *testing.T, ds *dataset.Dataset, lines string) (text []byte) {
	names := capnp.FieldNames(ds)
	for line := range strings.Lines(lines) {
		var record map[string]json.RawMessage
		must(0, json.Unmarshal([]byte(line), &record))(t)
		text = fmt.Appendf(text, "(fingerprint = %d", capnp.NewLayout(ds).Fingerprint)
		for i, field := range ds.Fields {
			if value := record[field.Name]; string(value) == "null" {
				text = fmt.Appendf(text, ", %s = (null = void)", names[i])
			} else if value != nil {
				text = fmt.Appendf(text, ", %s = (value = %s)", names[i], literal(t, field.Type, value))
			}
		}
		text = append(text, ")\n"...)
	}
	return text
}

func literal(t *testing.T, kind dataset.Type, value []byte) string {
	var parts []string
	if item, isArray := kind.Elem(); isArray {
		var items []json.RawMessage
		must(0, json.Unmarshal(value, &items))(t)
		for _, value := range items {
			parts = append(parts, literal(t, item, value))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	text := string(value)
	switch kind {
	case dataset.Timestamp:
		nanos, _ := decode.ParseTime(bytes.Trim(value, `"`))
		return fmt.Sprint(nanos)
	case dataset.String:
		must(0, json.Unmarshal(value, &text))(t)
	case dataset.Object:
	default:
		return text
	}
	for _, b := range []byte(text) {
		parts = append(parts, fmt.Sprintf(`\x%02x`, b))
	}
	return `"` + strings.Join(parts, "") + `"`
}

// awkward has names that the schema language reserves, or that come out alike.
const awkward = `
name: _text
fields: {fingerprint: bool, union: int, struct: string, group: bool, const: float, using: bool, import: int, enum: string,
  interface: bool, annotation: int, a_b: string, a.b: string, aB2: int, "9": bool, é: string, "@": string, "x\ny": int, "null": bool, void: int}
`

func TestMessagesOfTheRealTool(t *testing.T) {
	supervisor := enginetest.Start(t)
	check := func(ds *dataset.Dataset, spec, records string, queries ...string) {
		text := asText(t, ds, records)
		one, many := tool(t, ds, text, "encode"), tool(t, ds, text, "encode", "--segment-size=4")
		if many[0] == 0 {
			t.Errorf("%s: the message has only one segment", ds.Name)
		}
		for _, sql := range queries {
			transformer := compile(t, supervisor, spec, sql)
			sameResults(t, transformer, records, linesOf(t, one))
			sameResults(t, transformer, records, linesOf(t, many))
		}
		if got, want := tool(t, ds, messages(t, ds, records), "decode"), tool(t, ds, one, "decode"); !bytes.Equal(got, want) {
			t.Errorf("%s: the tool reads our messages as\n%.2000s\nand its own as\n%.2000s", ds.Name, got, want)
		}
	}
	for _, ds := range append(builtins(t), parse(t, awkward)) {
		check(ds, awkward, generated(t, ds, 10), "SELECT * FROM "+ds.Name)
	}
	ds := parse(t, spec)
	check(ds, spec, edges+generated(t, ds, 100), queries...)

	grown := spec + "  later: bool\n  last: string\n"
	sameResults(t, compile(t, supervisor, grown, queries[0]), edges, linesOf(t, tool(t, ds, asText(t, ds, edges), "encode")))
}
