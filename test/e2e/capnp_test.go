package e2e

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/deliver-logs/deliver/internal/capnp/build"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/test/harness"
)

func TestCapnProtoIsDeliveredHeldRedrivenAndPreviewed(t *testing.T) {
	s := start(t)
	const number, uncastable = `{"RayID":"1"}`, `{"RayID":"line\nbreak"}`
	ds, err := dataset.Parse([]byte("name: same\nextends: http_requests"))
	harness.Must(t, err)
	message := func(record string) string {
		data, err := build.New(ds).Append(nil, []byte(record))
		harness.Must(t, err)
		return string(data)
	}
	cut := message(number)[:100]
	cast := newTransformer(s, "SELECT CAST(RayID AS BIGINT) AS n FROM http_requests")
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": cast.ID}))
	archive := s.Create(harness.Jobs, jobTo(s.Folder("b"), nil))

	harness.Equal(t, "a body with no whole message", s.Call("POST", "/ingest/http_requests", cut).Status, 415)
	harness.Equal(t, "a corrupt segment table", s.Call("POST", "/ingest/http_requests", message(number)+"not a message").Status, 400)
	harness.Equal(t, "the reply", s.Call("POST", "/ingest/http_requests", message(number)+message(uncastable)+cut).Body[:13], `{"records":3}`)
	s.Push("http_requests", `{"RayID":"2"}`)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 4, Delivered: 2, Held: 2})
	harness.Equal(t, "the archive's ledger", s.Settled(archive), harness.Ledger{Read: 4, Delivered: 3, Held: 1})
	harness.Equal(t, "the archive", s.FolderRows("b"), []string{number, `{"RayID":"2"}`, uncastable})

	held := harness.Result[[]struct {
		ID     int64
		Record string
	}](s, "GET", job.Path+"/held", nil)
	harness.Equal(t, "the held records", []string{held[0].Record, held[1].Record}, []string{uncastable, base64.StdEncoding.EncodeToString([]byte(cut))})
	harness.Equal(t, "the download", s.Call("GET", fmt.Sprintf("%s/held/%d/content", job.Path, held[0].ID), nil).Body, message(uncastable))

	recent := harness.Result[preview.Result](s, "POST", try, object{"sql": rayOnly, "recent": 10}).Records
	harness.Equal(t, "the preview", []string{recent[1].Input, recent[1].Output[0], string(recent[2].Fate)}, []string{uncastable, uncastable + "\n", "held"})

	harness.Result[object](s, "PUT", cast.Path, object{"name": "cast", "code": "SELECT TRY_CAST(RayID AS BIGINT) AS n FROM http_requests"})
	harness.Result[object](s, "POST", job.Path+"/held/redrive", nil)
	harness.Eventually(t, "the redrive", func() bool { return s.Ledger(job) == harness.Ledger{Read: 4, Delivered: 3, Held: 1} })
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"n":1}`, `{"n":2}`, `{"n":null}`})
}
