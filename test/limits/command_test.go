//go:build !race

package limits

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

const (
	spec      = "name: t\nfields: {n: int, s: string, o: object, a: array<int>}\n"
	neighbour = `{"n":1,"s":"a","o":{},"a":[1]}` + "\n"
)

type files = map[string]string

// An outcome is how a command ended.
type outcome struct {
	status int
	stderr string
	rows   int
	dir    string
}

// Write counts the rows of standard output, which may be too large to keep.
func (o *outcome) Write(text []byte) (int, error) {
	o.rows += strings.Count(string(text), "\n")
	return len(text), nil
}

// run runs deliver under the caps, in a folder of the files.
func run(t *testing.T, contents files, args string) *outcome {
	o := &outcome{dir: t.TempDir()}
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(o.dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(enginetest.Path(t)), "deliver"), strings.Fields(args)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = o.dir, o, &stderr, []string{"TMPDIR=" + enginetest.ShortDir(t)}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	memory := uint64(maxMemory)
	if strings.HasPrefix(args, "transform") {
		memory = transformMemory
	}
	defer watch(t, cmd.Process.Pid, memory)()
	_ = cmd.Wait() // the status is in ProcessState
	o.status, o.stderr = cmd.ProcessState.ExitCode(), stderr.String()
	return o
}

const transformArgs = "transform --engine-timeout 1m --dataset spec.yaml -f query.sql in"

// between transforms a record with a neighbour on each side. If it does not pass, it must be held whole, and they must pass.
func between(t *testing.T, sql, record string) (worked bool, said string) {
	o := run(t, files{"spec.yaml": spec, "query.sql": sql, "in": neighbour + record + "\n" + neighbour}, transformArgs+" --held held")
	if o.status != 0 {
		if held, _ := os.ReadFile(filepath.Join(o.dir, "held")); o.status != 3 || o.rows != 2 || string(held) != record+"\n" {
			t.Errorf("status %d, %d rows, and %d of %d bytes held", o.status, o.rows, len(held), len(record)+1)
		}
	}
	return o.status == 0 && o.rows == 3, o.stderr
}

func TestRecords(t *testing.T) {
	const all = "SELECT upper(s) AS u, o->>'k' AS k, n, o FROM t"
	checkLimits(t, []limit{
		{"size", 16 * mebibyte, "over 16 MiB", func(t *testing.T, n int) (bool, string) { return between(t, all, padded(n, `{"s":"#"}`)) }},
		{"depth", 256, "deeper than 256", func(t *testing.T, n int) (bool, string) {
			return between(t, all, `{"o":`+nested(n-1, `{"k":`, "1", "}")+"}")
		}},
		{"a function's result", 16 * mebibyte, "too large", func(t *testing.T, n int) (bool, string) {
			return between(t, "SELECT length(repeat(s, n)) AS x FROM t", `{"s":"a","n":`+strconv.Itoa(n)+"}")
		}},
		{"levenshtein", 4096, "too large", func(t *testing.T, n int) (bool, string) {
			return between(t, "SELECT levenshtein(s, reverse(s)) AS x FROM t", `{"s":"`+strings.Repeat("a", n)+`"}`)
		}},
		{"output", 63, "64 MiB", func(t *testing.T, n int) (bool, string) {
			return between(t, "SELECT "+joined(n, "s AS x#", ",")+" FROM t", `{"s":"`+strings.Repeat("a", mebibyte)+`"}`)
		}},
	})
}

func TestSQL(t *testing.T) {
	query := func(sql func(n int) string) func(*testing.T, int) (bool, string) {
		return func(t *testing.T, n int) (bool, string) {
			o := run(t, files{"spec.yaml": spec, "query.sql": sql(n), "in": neighbour}, transformArgs)
			if o.status != 0 && o.status != 2 {
				t.Errorf("status %d", o.status)
			}
			return o.rows == 1, o.stderr
		}
	}
	value := func(expression func(n int) string) func(*testing.T, int) (bool, string) {
		return query(func(n int) string { return "SELECT " + expression(n) + " AS x FROM t" })
	}
	checkLimits(t, []limit{
		{"text", 250_000, "250 KB", query(func(n int) string { return padded(n, "SELECT n FROM t -- #") })},
		{"names and operators", 30_000, "30000 names", query(func(n int) string { return "SELECT coalesce(" + joined(n-8, "n", ",") + ") AS x FROM t" })},
		{"SELECTs", 256, "256 SELECTs", query(func(n int) string {
			return "WITH " + joined(n-1, "c# AS (SELECT n FROM t)", ",") + " SELECT n FROM c0"
		})},
		{"terms of a chain", 500, "500 operations", value(func(n int) string { return joined(n, "n", "+") })},
		{"alias", 255, "255 bytes", query(func(n int) string { return "SELECT n AS " + padded(n, "#") + " FROM t" })},
		{"struct key", 255, "255 bytes", value(func(n int) string { return "named_struct('" + padded(n, "#") + "', n)" })},
		{"a value and its fields", 4096, "4096 fields", value(func(n int) string { return "struct(" + joined(n-1, "n", ",") + ")" })},
		{"depth of a value", 32, "32 deep", value(func(n int) string { return nested(n, "[", "n", "]") })},
		{"JSONPath descents", 2, "JSONPath", value(func(n int) string { return "extract_json(o, '$" + strings.Repeat("..k", n) + "')" })},
		{"output keys", 20_000, "20000", func(t *testing.T, n int) (bool, string) {
			o := run(t, files{"spec.yaml": wideSpec(n), "query.sql": "SELECT * FROM t", "in": `{"f1":1}`}, transformArgs)
			return o.rows == 1, o.stderr
		}},
	})
}

func wideSpec(fields int) string { return "name: t\nfields: {" + joined(fields, "f#: int", ",") + "}" }

func TestFilesOfSettings(t *testing.T) {
	const ray = `{"RayID":"a"}`
	const suite = "sql: SELECT RayID FROM http_requests\ncases:\n- input_file: in\n  output_file: in\n"
	testFile := func(contents func(n int) files) func(*testing.T, int) (bool, string) {
		return func(t *testing.T, n int) (bool, string) {
			o := run(t, contents(n), "test a.test.yaml")
			return o.status == 0, o.stderr
		}
	}
	specFile := func(text func(n int) string) func(*testing.T, int) (bool, string) {
		return func(t *testing.T, n int) (bool, string) {
			o := run(t, files{"spec.yaml": text(n), "query.sql": "SELECT 1 AS x FROM t", "in": neighbour}, transformArgs)
			return o.rows == 1, o.stderr
		}
	}
	checkLimits(t, []limit{
		{"a specification's size", 2 * mebibyte, "over 2 MiB", specFile(func(n int) string { return spec + "#" + padded(n-len(spec)-1, "#") })},
		{"a tagged name", 1024, "1024 bytes", specFile(func(n int) string { return spec + padded(n+14, "tags: {ip: [o.#]}") })},
		{"a file that a test names", 16 * mebibyte, "over 16 MiB", testFile(func(n int) files {
			return files{"a.test.yaml": strings.Replace(suite, "output_file: in", "output_file: out", 1), "in": ray, "out": ray + strings.Repeat(" ", n-len(ray))}
		})},
		{"a case's records", 1000, "1000 records", testFile(func(n int) files {
			return files{"a.test.yaml": suite, "in": joined(n, `{"RayID":"#"}`, "\n")}
		})},
		{"a case's size", 4 * mebibyte, "too large", testFile(func(n int) files {
			return files{"a.test.yaml": suite, "in": padded(n, `{"RayID":"#"}`)}
		})},
	})
}

func TestCostlyInputs(t *testing.T) {
	const star = "SELECT * REPLACE (upper(s) AS s) FROM t"
	transform := func(spec, sql, input string) files { return files{"spec.yaml": spec, "query.sql": sql, "in": input} }
	longField := padded(mebibyte, `{"s":"#"}`)
	laughs := "a0: &a0 [" + padded(1000, "#") + "]\n"
	for i := range 30 {
		laughs += "a" + strconv.Itoa(i+1) + ": &a" + strconv.Itoa(i+1) + " [*a" + strconv.Itoa(i) + ", *a" + strconv.Itoa(i) + "]\n"
	}
	for _, c := range []struct {
		name, args   string
		files        files
		status, rows int
		says         string
	}{
		{"an endless line", transformArgs, transform(spec, star, gzipped(`{"s":"`)+bomb("x", 600)+gzipped("\n"+neighbour)), 3, 1, "over 16 MiB"},
		{"endless brackets", transformArgs, transform(spec, star, gzipped(neighbour)+bomb("[", 64)), 3, 1, "over 16 MiB"},
		{"endless spaces in an array", transformArgs, transform(spec, star, gzipped("[")+bomb(" ", 64)+gzipped(neighbour+"]")), 0, 1, ""},
		{"tiny bad records", transformArgs, transform(spec, star, strings.Repeat("x\n", 2e6)+neighbour), 3, 1, "2,000,000"},
		{"records that fail in SQL", transformArgs, transform(spec, "SELECT s::INT AS x FROM t", strings.Repeat(`{"s":"a"}`+"\n", 50_000)), 3, 0, "50,000"},
		{"records on one line", transformArgs, transform(spec, star, strings.Repeat(`{"n":1}`, 500_000)), 0, 500_000, ""},
		{"unclosed records", transformArgs, transform(spec, star, strings.Repeat("{\n \"n\": [\n", 200_000)), 3, 0, "200,000"},
		{"many keys", transformArgs, transform(spec, star, `{"n":1,`+joined(1e6, `"k#":0`, ",")+"}"), 0, 1, ""},
		{"one key many times", transformArgs, transform(spec, star, `{"n":1,`+joined(1e6, `"k":0,"S":""`, ",")+"}"), 0, 1, ""},
		{"a long array", transformArgs, transform(spec, "SELECT unnest(a) AS x FROM t", `{"a":[`+strings.Repeat("1,", 1e6)+"1]}"), 0, 1e6 + 1, ""},
		{"a long number", transformArgs, transform(spec, "SELECT n + 1 AS x FROM t", `{"n":1.`+strings.Repeat("0", 15e6)+"}"), 0, 1, ""},
		{"a long constant for each row", transformArgs, transform(spec, "SELECT '"+padded(200_000, "#")+"' AS x FROM t", strings.Repeat(neighbour, 3000)), 0, 3000, ""},
		{"a long field copied many times", transformArgs, transform(spec, "SELECT "+joined(6000, "s AS x#", ",")+" FROM t", neighbour+longField), 3, 1, "64 MiB"},
		{"short records of a wide dataset", transformArgs, transform(wideSpec(20_000), "SELECT * FROM t", strings.Repeat(`{"f1":1}`+"\n", 2000)), 0, 2000, ""},
		{"a huge dataset", transformArgs, transform(wideSpec(100_000), "SELECT f1 FROM t", `{"f1":1}`), 0, 1, ""},
		{"many tags", "check --dataset spec.yaml -f query.sql", transform(spec+"tags: {ip: &all ["+joined(30_000, "o.k#", ",")+"], user: *all}", "SELECT n FROM t", ""), 0, -1, ""},
		{"keys that are data", "infer in", files{"in": joined(200, "{"+joined(200, `"k#":{"_":"::1"}`, ",")+"}", "\n") + "\n" + joined(200_000, `{"u#":1}`, "\n")}, 0, -1, "first 1000 keys"},
		{"a deep record to infer from", "infer in", files{"in": `{"o":` + nested(255, `[`, strings.Repeat("1,", 1e6)+"1", "]") + "}"}, 0, -1, ""},
		{"aliases that multiply", "test a.test.yaml", files{"a.test.yaml": laughs}, 2, 0, "aliases written out"},
		{"an alias inside itself", "test a.test.yaml", files{"a.test.yaml": "cases: &a [*a]"}, 2, 0, "alias is inside"},
		{"a key repeated often", "test a.test.yaml", files{"a.test.yaml": strings.Repeat("sql: 1\n", 100_000)}, 2, 0, "already given on line 1"},
		{"a map of many keys", "test a.test.yaml", files{"a.test.yaml": joined(100_000, "k#: 1", "\n")}, 2, 0, "unknown key"},
		{"a list of many values", "test a.test.yaml", files{"a.test.yaml": "[" + strings.Repeat("1,", mebibyte-2) + "1]"}, 2, 0, "expected keys and values"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if o := run(t, c.files, c.args); o.status != c.status || c.rows >= 0 && o.rows != c.rows || !strings.Contains(o.stderr, c.says) {
				t.Errorf("status %d, %d rows, and %.500q; want %d, %d and %q", o.status, o.rows, o.stderr, c.status, c.rows, c.says)
			}
		})
	}
}
