package ingest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/stream"
)

func TestALargeGzipBodyIsKeptAsSentOnlyIfAllOfItIsPlain(t *testing.T) {
	text := strings.ReplaceAll(numbered(20_000), "}", `,"ClientRequestUserAgent":"`+strings.Repeat("curl", 25)+`"}`)
	body := gzipped(text)
	for name, c := range map[string]struct {
		body, stored string
		status       int
	}{
		"two members":        {body + body, text + text, http.StatusOK},
		"a late odd line":    {gzipped(text + "{}{}\r\n\n"), text + "{}\n{}\n", http.StatusOK},
		"a wrong last byte":  {body[:len(body)-1] + "\xff", "", http.StatusBadRequest},
		"no newline at last": {gzipped(strings.TrimSpace(text)), text, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			s, reply := start(t, options{}), "gzip"
			if c.status == http.StatusOK {
				reply = fmt.Sprintf(`{"records":%d}`, strings.Count(c.stored, "\n"))
			}
			s.expect(s.post(path, c.body), c.status, reply)
			s.expectStored(c.stored)
			s.eachFrame("http_requests", "", func(f stream.Frame, _ []byte) {
				if (f.Codec == stream.Deflate) != (c.stored == text) {
					t.Errorf("a frame has the codec %d", f.Codec)
				}
			})
		})
	}
}

func TestBodiesOnEitherSideOfTheBuffersAreKeptWhole(t *testing.T) {
	all := numbered(330_000)
	for _, size := range []int{1<<20 - 1, 1 << 20, 1<<20 + 1, 16 << 20, 16<<20 + 1} {
		text := all[:strings.LastIndexByte(all[:size], '\n')+1]
		s := start(t, options{})
		s.expect(s.post(path, text+strings.Repeat("\n", size-len(text))), http.StatusOK, "records")
		s.expectStored(text)
	}
}
