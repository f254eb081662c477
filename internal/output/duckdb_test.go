//go:build integration

package output

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// duckDB runs a query on a Parquet file, which it sees as the view "file", and returns NDJSON.
func duckDB(t *testing.T, parquet []byte, query string) string {
	path := filepath.Join(t.TempDir(), "rows.parquet")
	if err := os.WriteFile(path, parquet, 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "duckdb", "-noheader", "-list", "-c",
		"SET autoinstall_known_extensions = false; CREATE VIEW file AS FROM 'rows.parquet'; SELECT to_json(r) FROM ("+query+") r")
	command.Dir = filepath.Dir(path)
	text, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return string(text)
}

func TestDuckDBReadsNestedColumns(t *testing.T) {
	f := newFixture(t)
	body := f.run(t, setting{sql: nestedSQL, options: asParquet}, nestedRecords...).body(0, 5)
	want := f.run(t, setting{sql: nestedSQL}, nestedRecords...).text()
	got := duckDB(t, body, "SELECT * REPLACE (NULL AS small) FROM file") // DuckDB prints a FLOAT widened
	expect(t, canonical(got), canonical(regexp.MustCompile(`"small":[^,]*`).ReplaceAllString(want, `"small":null`)))
}

func TestDuckDBReadsEveryField(t *testing.T) {
	body := newFixture(t).run(t, setting{options: asParquet}, lines(
		`{"EdgeStartTimestamp":1779375600123456789,"ClientASN":9223372036854775807,"Cookies":{"k":"v"},"BotTags":["a"],"mine":{"n":[1]}}`,
		`{"RayID":"b"}`,
	)).body(0, 2)
	expect(t, duckDB(t, body, `SELECT epoch_us(EdgeStartTimestamp) AS t, ClientASN, Cookies, RayID, _undeclared FROM file`), lines(
		`{"t":1779375600123456,"ClientASN":9223372036854775807,"Cookies":{"k":"v"},"RayID":null,"_undeclared":{"mine":{"n":[1]}}}`,
		`{"t":null,"ClientASN":null,"Cookies":null,"RayID":"b","_undeclared":null}`,
	))
	expect(t, duckDB(t, body, `SELECT [typeof(EdgeStartTimestamp), typeof(ClientASN), typeof(Cookies), typeof(BotTags), typeof(CacheTieredFill)] AS types FROM file LIMIT 1`),
		lines(`{"types":["TIMESTAMP WITH TIME ZONE","BIGINT","JSON","VARCHAR[]","BOOLEAN"]}`))
}
