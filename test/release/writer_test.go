package release

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/capnp/build"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/version"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	fixtureSpec = "name: app\ntime_field: at\nfields: {at: timestamp, id: string, text: string}"
	// The first version holds a record whose id is no number, and the second does not.
	firstSQL  = "SELECT CAST(id AS BIGINT) AS n, 1 AS version FROM app WHERE id <> 'filtered'"
	secondSQL = "SELECT id, 2 AS version FROM app WHERE id <> 'filtered'"
)

// A writer fills a data folder, and works out from what it pushes what each job must deliver.
type writer struct {
	*harness.Server
	t                       *testing.T
	masked, archive, inZone outcome
}

func padded(id string, padding int) string {
	if padding == 0 {
		return fmt.Sprintf(`{"id":%q}`, id)
	}
	return fmt.Sprintf(`{"id":%q,"text":%q}`, id, strings.Repeat("x", padding))
}

// A request is one push of good records.
type request struct {
	ids         []string
	padding     int
	capnp, gzip bool
	zone        string
	// bad is a line to add that every job holds.
	bad string
	// byFirstSQL is set if the slice is recorded before the SQL changes.
	byFirstSQL bool
}

func (w *writer) push(r request) {
	jobs := []*outcome{&w.masked, &w.archive}
	if r.zone != "" {
		jobs = append(jobs, &w.inZone)
	}
	var body []byte
	for _, id := range r.ids {
		line := padded(id, r.padding)
		body = append(body, line+"\n"...)
		for _, job := range jobs {
			job.Ledger.Read++
			switch {
			case job != &w.masked:
				job.Rows = append(job.Rows, line)
			case id == "filtered":
				job.Ledger.Filtered++
			case r.byFirstSQL && strings.Trim(id, "0123456789") == "":
				job.Rows = append(job.Rows, `{"n":`+id+`,"version":1}`)
			default:
				job.Rows = append(job.Rows, `{"id":"`+id+`","version":2}`)
			}
		}
	}
	if r.capnp {
		ds, err := dataset.Parse([]byte(fixtureSpec))
		harness.Must(w.t, err)
		body, err = build.New(ds).Append(nil, body)
		harness.Must(w.t, err)
	}
	if body = append(body, r.bad...); r.bad != "" {
		for _, job := range jobs {
			job.Ledger.Read++
			job.Ledger.Held++
		}
	}
	if r.gzip {
		body = gzipInBlocks(w.t, body)
	}
	w.Push("app?zone="+r.zone, string(body))
}

// gzipInBlocks ends deflate blocks in the middle of records.
func gzipInBlocks(t *testing.T, text []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	for block := range slices.Chunk(text, 70_000) {
		_, err := w.Write(block)
		harness.Must(t, errors.Join(err, w.Flush()))
	}
	harness.Must(t, w.Close())
	return compressed.Bytes()
}

func (w *writer) newJob(collection, name string, settings object) outcome {
	settings["name"], settings["dataset"], settings["destination_conf"] = name, "app", w.Folder(name)
	settings["enabled"], settings["max_upload_interval_seconds"] = true, 1
	return outcome{Job: w.Create(collection, settings), Folder: name}
}

// leaveASliceUncommitted has a slice uploaded, and then keeps its held record from being stored.
func (w *writer) leaveASliceUncommitted() {
	held := filepath.Join(w.DataDir, "bucket/held")
	harness.Must(w.t, os.Rename(held, held+"-aside"))
	harness.Must(w.t, os.WriteFile(held, nil, 0o600))
	before := len(w.FolderRows("masked"))
	w.push(request{ids: []string{"10", "11", "held-later"}, byFirstSQL: true})
	harness.Eventually(w.t, "the slice to fail", func() bool {
		return harness.Result[object](w.Server, "GET", w.masked.Job.Path, nil)["error_message"] != nil
	})
	setEnabled(w.Server, w.masked.Job, false)
	harness.Equal(w.t, "rows that arrived but are not committed", len(w.FolderRows("masked"))-before, 2)
	w.Stop()
	harness.Must(w.t, os.Remove(held))
	harness.Must(w.t, os.Rename(held+"-aside", held))
	w.Start()
}

// pushEveryKindOfFrame covers each encoding and codec, with a zone, and several frames to a request or a record.
func (w *writer) pushEveryKindOfFrame() {
	for i, capnp := range []bool{false, true} {
		id := func(kind string) string { return fmt.Sprint(kind, i) }
		w.push(request{ids: []string{id("small")}, capnp: capnp})
		w.push(request{ids: []string{id("zoned"), "filtered"}, capnp: capnp, zone: "z1"})
		w.push(request{ids: []string{id("compressed")}, capnp: capnp, padding: 5000})
		w.push(request{ids: []string{id("a"), id("b"), id("c"), id("d")}, capnp: capnp, padding: 600 << 10})
	}
	w.push(request{ids: strings.Split("ABCDEFGHIJKLMNOP", ""), gzip: true, padding: 100 << 10})
	w.push(request{ids: []string{"beside-oversize"}, bad: padded("oversize", 17<<20)})
}

func (w *writer) fill() record {
	w.Start()
	r := record{Answers: map[string]any{}, Secret: "https://siem.example.com/v1/logs?header_Authorization=sealed-in-the-fixture"}
	r.ReaderToken = w.Token(object{"name": "reader", "role": "read"})
	const datasets = harness.Account + "/logpush/datasets/app"
	harness.Result[object](w.Server, "PUT", datasets, object{"spec": fixtureSpec})
	sql := w.Create(harness.Transformers, object{"name": "numbers", "code": firstSQL})
	r.SecretJob = w.Create(harness.Jobs, object{"name": "siem", "dataset": "app", "destination_conf": r.Secret,
		"filter": `{"where":{"key":"id","operator":"eq","value":"1"}}`, "output_options": object{"field_names": []string{"id"}}}).Path
	w.masked = w.newJob(harness.Jobs, "masked", object{"transformer_id": sql.ID})
	w.archive = w.newJob(harness.Jobs, "archive", object{})
	w.inZone = w.newJob("/client/v4/zones/z1/logpush/jobs", "zone", object{})

	w.push(request{ids: []string{"1", "2", "filtered", "held"}, bad: "not JSON", byFirstSQL: true})
	w.push(request{ids: []string{"3", "held-capnp"}, capnp: true, byFirstSQL: true})
	w.Settled(w.masked.Job)
	w.Settled(w.archive.Job)
	setEnabled(w.Server, w.archive.Job, false)
	setEnabled(w.Server, w.inZone.Job, false)
	w.leaveASliceUncommitted()
	harness.Result[object](w.Server, "PUT", sql.Path, object{"name": "numbers", "code": secondSQL})
	w.pushEveryKindOfFrame()

	paths := []string{datasets, r.SecretJob, harness.Tokens, harness.Account + "/audit", sql.Path, sql.Path + "/versions",
		sql.Path + "/content?version_id=1", sql.Path + "/content"}
	for _, job := range []outcome{w.masked, w.archive, w.inZone} {
		job.Rows, job.Ledger.Delivered = shorten(job.Rows), int64(len(job.Rows))
		r.Jobs = append(r.Jobs, job)
		for _, below := range []string{"", "/ledger", "/receipts", "/held", "/health?since=2000-01-01T00:00:00Z&step=3600"} {
			paths = append(paths, job.Job.Path+below)
		}
	}
	for _, path := range paths {
		r.Answers[path] = harness.Result[any](w.Server, "GET", path, nil)
	}
	// Reading held records has added to it.
	r.Answers[harness.Account+"/audit"] = harness.Result[any](w.Server, "GET", harness.Account+"/audit", nil)
	w.Stop()
	return r
}

// checkKindsOfFrame makes sure that the pushes were stored as they were meant to be.
func checkKindsOfFrame(t *testing.T) {
	copied := t.TempDir()
	harness.Must(t, os.CopyFS(copied, os.DirFS("data")))
	folder, err := stream.Open(stream.Config{Dir: copied})
	harness.Must(t, err)
	defer folder.Close()
	log, err := folder.Log("app")
	harness.Must(t, err)
	page, err := log.Scan(t.Context(), stream.Position{}, "", nil)
	harness.Must(t, err)
	type kind struct {
		stream.Encoding
		stream.Codec
		oversize bool
	}
	kinds := map[kind]bool{}
	for _, f := range page.Frames {
		kinds[kind{f.Encoding, f.Codec, f.Oversize}] = true
	}
	for _, want := range []kind{
		{stream.NDJSON, stream.Uncompressed, false}, {stream.NDJSON, stream.MinLZ, false}, {stream.NDJSON, stream.Deflate, false},
		{stream.Capnp, stream.Uncompressed, false}, {stream.Capnp, stream.MinLZ, false}, {stream.NDJSON, stream.MinLZ, true},
	} {
		harness.Equal(t, fmt.Sprintf("a frame of %+v", want), kinds[want], true)
	}
}

func writeFixture(t *testing.T) {
	w := writer{Server: serverHere(t), t: t}
	text, err := json.MarshalIndent(w.fill(), "", " ")
	harness.Must(t, err)
	harness.Must(t, os.WriteFile("record.json", append(text, '\n'), 0o600))
	harness.Must(t, os.RemoveAll("data/cache"))
	checkKindsOfFrame(t)
	harness.Must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(readFile(t, path), os.TempDir()+"/") {
			t.Errorf("%s has a path of this machine", path)
		}
		return err
	}))
	if folder := filepath.Join(checkout, "test/release/testdata", version.Number); !t.Failed() {
		harness.Must(t, os.RemoveAll(folder))
		harness.Must(t, os.CopyFS(folder, os.DirFS(".")))
	}
}
