package ingest

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/records"
)

// maxForeignLines is how many lines without one JSON object rule a body out, whatever follows.
const maxForeignLines = 10_000

var errNotJSON = unsupported("the body is not JSON records")

// A formatCheck tells JSON with bad records in it, which jobs hold, from
// another format, which the sender must hear about. A body is JSON if it opens
// like an object, or if any line of it is one.
type formatCheck struct {
	isKnown      bool
	begun        bool
	foreignLines int
}

func (f *formatCheck) add(c *records.Chunk) {
	if !f.begun {
		first, _, _ := bytes.Cut(c.Data, []byte("\n"))
		f.begun, f.isKnown = true, opensObject(first)
		if c.Capnp {
			// Other binary formats can open as a message does, but then end before it would.
			f.isKnown = c.Oversize || capnp.IsWhole(capnp.AppendMessage(nil, first))
		}
	}
	if f.isKnown || c.Oversize {
		return
	}
	for line := range bytes.Lines(c.Data) {
		if line[0] == '{' && json.Valid(line) {
			f.isKnown = true
			return
		}
		f.foreignLines++
	}
}

func (f *formatCheck) ruledOut() bool { return !f.isKnown && f.foreignLines >= maxForeignLines }

// opensObject looks past the brace, which is also a common length byte in binary formats.
func opensObject(record []byte) bool {
	rest, found := bytes.CutPrefix(bytes.TrimLeft(record, "[ \t"), []byte("{"))
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' }
	return found && (bytes.HasPrefix(rest, []byte(`"`)) || !bytes.ContainsFunc(rest, isControl))
}

// isProbe reports whether a body's only record is one that Logpush sends to validate a destination.
func isProbe(data []byte, ds *dataset.Dataset) bool {
	switch string(data) {
	case "test\n":
		return true
	case `{"content":"test"}` + "\n", `{"content":"tests"}` + "\n":
		// Where the dataset has such a field, this may be a real record.
		for _, field := range ds.Fields {
			if strings.EqualFold(field.Name, "content") {
				return false
			}
		}
		return true
	}
	return false
}
