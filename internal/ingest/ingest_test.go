package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/stream"
)

const two = `{"RayID":"a"}` + "\n" + `{"RayID":"b"}` + "\n"

func TestAcceptedForms(t *testing.T) {
	many := numbered(100_000)
	repetitive := strings.Repeat(two, 50_000)
	cases := []struct{ name, body, header, want string }{
		{"lines", two, "Content-Type: text/csv", two},
		{"untidy lines", "\xef\xbb\xbf\r\n" + `{"RayID":"a"}` + "\r\n\r\n" + `{"RayID":"b"}`, "", two},
		{"array", `[{"RayID":"a"},{"RayID":"b"}]`, "Content-Type: application/json", two},
		{"concatenated", `{"RayID":"a"}{"RayID":"b"}`, "", two},
		{"pretty", "{\n  \"RayID\": \"a\"\n}\n{\n  \"RayID\": \"b\"\n}", "", two},
		{"gzip", gzipped(two), "Content-Encoding: GZIP", two},
		{"gzip unannounced", gzipped(two), "", two},
		{"gzip members", gzipped(two) + gzipped(two), "Content-Encoding: gzip", two + two},
		{"zstd", zstded(two), "Content-Encoding: zstd", two},
		{"past the buffer", many, "", many},
		{"large zstd", zstded(many), "", many},
		{"small until inflated", gzipped(repetitive), "", repetitive},
		{"bad first line", "a,b\n\x00\x01\n" + two, "", "a,b\n\x00\x01\n" + two},
		{"only a broken record", `{"RayID":`, "", `{"RayID":` + "\n"},
		{"probe among records", "test\n" + two, "", "test\n" + two},
		{"empty", "", "", ""},
		{"empty array", "[]", "", ""},
		{"first probe", gzipped(`{"content":"tests"}`), "Content-Encoding: gzip", ""},
		{"second probe", gzipped(`{"content":"test"}` + "\n"), "Content-Encoding: gzip", ""},
		{"third probe", gzipped("test"), "Content-Encoding: gzip", ""},
	}
	for _, http2 := range []bool{false, true} {
		s := start(t, options{http2: http2})
		for i, tc := range cases {
			zone := fmt.Sprint("zone", i)
			headers := strings.FieldsFunc(tc.header, func(r rune) bool { return r == '\n' })
			sized := s.post(path+"?zone="+zone, tc.body, headers...)
			chunked := s.postFrom(path+"?zone="+zone, io.MultiReader(strings.NewReader(tc.body)), headers...)
			reply := fmt.Sprintf("{\"records\":%d}\n", strings.Count(tc.want, "\n"))
			if sized.status != http.StatusOK || sized.body != reply || chunked.body != reply {
				t.Errorf("%s: got %d %s and %s, want %s", tc.name, sized.status, sized.body, chunked.body, reply)
			} else if got := s.stored("http_requests", zone); got != tc.want+tc.want {
				t.Errorf("%s: stored %.100q", tc.name, got)
			}
		}
	}
}

func TestDatasetDecidesWhatARecordIs(t *testing.T) {
	s := start(t, options{})
	s.expect(s.post("/ingest/WRAPPED", `{"Records":[{"content":"a"},{"content":"b"}]}`), 200, `"records":2`)
	s.expect(s.post("/ingest/wrapped", `{"content":"test"}`), 200, `"records":1`)
	if got, want := s.stored("wrapped", ""), "{\"content\":\"a\"}\n{\"content\":\"b\"}\n{\"content\":\"test\"}\n"; got != want {
		t.Fatal(got)
	}
}

func TestRefusalsStoreAndQuoteNothing(t *testing.T) {
	const advice = "send JSON objects"
	many := gzipped(numbered(100_000))
	corrupt := []byte(many)
	corrupt[len(corrupt)-6]++
	cases := []struct {
		name, path, body string
		headers          []string
		status           int
		text             string
	}{
		{"CSV", path, "RayID,ClientIP\nSECRET,\"{}\"\n", nil, 415, advice},
		{"long CSV", path, gzipped(strings.Repeat("SECRET,192.0.2.1\n", 200_000)), nil, 415, advice},
		{"text", path, "[INFO] SECRET {\"a\":1}\n", nil, 415, advice},
		{"XML", path, "<?xml version=\"1.0\"?>\n<a>SECRET</a>", nil, 415, advice},
		{"MessagePack", path, "\x92\xd7\x00\x65\x0a\x7b\x01\x00\x00\x00\x00\x81\xa3log\xa6SECRET", nil, 415, advice},
		{"protobuf of 123 bytes", path, "\x0a\x7b\x0a\x06SECRET\x12\x71" + strings.Repeat("x", 113), nil, 415, advice},
		{"UTF-16", path, "\xff\xfe{\x00}\x00", nil, 415, "UTF-16"},
		{"gzip twice", path, gzipped(gzipped(numbered(1000))), nil, 415, advice},
		{"brotli", path, two, []string{"Content-Encoding: br"}, 415, "gzip or zstd"},
		{"two encodings", path, two, []string{"Content-Encoding: gzip", "Content-Encoding: br"}, 415, "gzip or zstd"},
		{"truncated gzip", path, many[:len(many)-1], nil, 400, "truncated"},
		{"corrupt gzip", path, string(corrupt), nil, 400, "checksum"},
		{"truncated zstd", path, zstded(two)[:20], nil, 400, "truncated"},
		{"unknown dataset", "/ingest/http_request", two, nil, 404, "http_requests"},
		{"long zone", path + "?zone=" + strings.Repeat("z", 65), two, nil, 400, "zone"},
		{"two zones", path + "?zone=a&zone=b", two, nil, 400, "zone"},
		{"malformed zone", path + "?zone=%zz", two, nil, 400, "zone"},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			s := start(t, options{})
			got := s.post(tc.path, tc.body, tc.headers...)
			s.expect(got, tc.status, tc.text)
			if strings.Contains(got.body, "SECRET") {
				t.Fatalf("the reply quotes the body: %s", got.body)
			}
			s.expectStored("")
		})
	}
}

func TestLongRecordsAreKeptWhole(t *testing.T) {
	s := start(t, options{})
	record := func(size int) string { return `{"RayID":"` + strings.Repeat("x", size-len(`{"RayID":""}`)) + "\"}\n" }
	body := two + record(records.MaxSize) + record(records.MaxSize+1) + two
	s.expect(s.post(path, gzipped(body)), 200, `"records":6`)
	s.expectStored(body)
	var oversize, count int
	s.eachFrame("http_requests", "", func(frame stream.Frame, data []byte) {
		if frame.Oversize {
			oversize, count = oversize+len(data), count+frame.Count
		}
	})
	if oversize != records.MaxSize+2 || count != 1 {
		t.Fatalf("oversize frames hold %d records in %d bytes", count, oversize)
	}
}

func TestTokenIsCheckedFirst(t *testing.T) {
	s := start(t, options{ingest: ingest.Config{Authorize: func(r *http.Request, dataset string) error {
		switch {
		case r.Header.Get("Authorization") == "":
			return ingest.ErrUnauthorized
		case r.Header.Get("Authorization") == "Bearer unlucky":
			return errors.New("the store at /private is down")
		case dataset != "http_requests":
			return ingest.ErrForbidden
		}
		return nil
	}}})
	s.expect(s.post(path, two), 401, "Bearer")
	s.expect(s.post("/ingest/nonsense", two), 401, "Bearer")
	s.expect(s.post("/ingest/wrapped", two, "Authorization: Bearer good"), 403, "dataset")
	s.expect(s.post(path, two, "Authorization: Bearer unlucky"), 503, "server's log")
	// A client that reads only after it has sent everything still gets the reply.
	large := strings.Repeat(two, 300_000)
	s.expect(answerOn(s.begin(len(large), large)), 401, "Bearer")
	s.expect(s.post("/ingest/HTTP_Requests", gzipped(two), "Authorization: Bearer good"), 200, "2")
	s.expectStored(two)

	for want, got := range map[string]bool{
		"requests":         s.metric("deliver_ingest_requests_total", "401", "http_requests") == 2,
		"unknown datasets": s.metric("deliver_ingest_requests_total", "401", "") == 1,
		"records":          s.metric("deliver_ingest_records_total", "http_requests") == 2,
		"record bytes":     s.metric("deliver_ingest_record_bytes_total", "http_requests") == float64(len(two)),
		"received bytes":   s.metric("deliver_ingest_received_bytes_total", "http_requests") == float64(len(gzipped(two))),
	} {
		if !got {
			t.Errorf("the metric of %s is wrong", want)
		}
	}
}
