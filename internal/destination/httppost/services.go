// Package httppost delivers each batch as one compressed POST: to any URL, and to the services that
// take logs that way. A service is a row of a table.
package httppost

import (
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// A service is what sets one receiver apart. Its zero value takes any text as it is.
type service struct {
	// path is used if the destination_conf has none.
	path        string
	contentType string
	// snappy takes the place of gzip.
	snappy     bool
	accepts    destination.Shape
	timestamps string
	// findsTimes is set if, without a frame, the service looks for each event's time in its text.
	findsTimes bool

	// These limits count bytes before compression. Zero is no limit.
	requestBytes, recordBytes int64
	requestRows               int
	// spare is the percentage of a request that is left for framing that rowOverhead does not count.
	spare int
	// partBytes is the default max_upload_bytes, if that is not 5 MB.
	partBytes int64
	// A service that drops events outside these bounds does so silently.
	maxAge, maxAhead time.Duration
	// screen returns any other reason why the service would cut a row.
	screen func(row []byte) string

	// prepare takes the service's own parameters out of the URL, and may fill in the fields below.
	prepare func(*endpoint) error
	// frame appends the body, given each event's time. It adds about rowOverhead bytes to a row.
	frame       func(dst []byte, spill spiller, b destination.Batch) []byte
	rowOverhead int
	// address changes the URL for one batch.
	address func(u *url.URL, b destination.Batch)
	// judge corrects what the status alone says, which is failure, or nil for a 2xx.
	judge func(ctx context.Context, b destination.Batch, reply egress.Reply, failure *destination.Error) *destination.Error
}

// A spiller is called before each row. It may compress what has been framed, and return dst emptied.
type spiller func(dst []byte) []byte

const (
	ndjson    = "application/x-ndjson"
	protobuf  = "application/x-protobuf"
	plainJSON = "application/json"
)

var (
	anyURL = service{contentType: ndjson, accepts: destination.AnyText, requestBytes: 1_000_000_000}
	bulk   = service{
		contentType: ndjson, accepts: destination.JSONLines, timestamps: "rfc3339ns",
		// The least that a hosted cluster takes, and few enough rows that a reply with an error for each can be read.
		requestBytes: 10_000_000, requestRows: 20_000,
		prepare: prepareBulk, frame: frameBulk, rowOverhead: 110, judge: judgeBulk,
	}
)

var services = map[string]service{
	"http": anyURL, "https": anyURL,
	"elasticsearch": bulk, "opensearch": bulk,
	"splunk": {
		path: hecEventPath, contentType: plainJSON, accepts: destination.AnyLines, timestamps: "rfc3339",
		requestBytes: 1_000_000, recordBytes: 10_000, findsTimes: true, prepare: prepareHEC,
	},
	"sentinelone": {
		path: "/services/collector/raw", contentType: plainJSON, accepts: destination.AnyLines, timestamps: "rfc3339",
		requestBytes: 1_000_000, recordBytes: 1_000_000, findsTimes: true, prepare: prepareHEC,
	},
	"sumo": {
		contentType: "text/plain; charset=utf-8", accepts: destination.AnyLines, timestamps: "rfc3339ms",
		requestBytes: 1_000_000, recordBytes: 65_535, findsTimes: true,
	},
	"datadog": {
		path: "/api/v2/logs", contentType: plainJSON, accepts: destination.JSONLines, timestamps: "rfc3339ms",
		requestBytes: 5_000_000, requestRows: 1000, recordBytes: 999_900, maxAge: 18 * time.Hour, maxAhead: 2 * time.Hour,
		frame: frameDatadog, rowOverhead: 28, spare: 1,
	},
	"newrelic": {
		path: "/log/v1", contentType: plainJSON, accepts: destination.JSONLines, timestamps: "rfc3339ms",
		requestBytes: 1_000_000, maxAge: 48 * time.Hour, screen: screenNewRelic,
		prepare: prepareNewRelic, frame: frameNewRelic, rowOverhead: 42, spare: 1,
	},
	"loki": {
		path: "/loki/api/v1/push", contentType: protobuf, snappy: true, accepts: destination.AnyLines, timestamps: "rfc3339ns",
		requestBytes: 4_000_000, recordBytes: 256_000, prepare: prepareLoki, rowOverhead: 24, spare: 1, judge: judgeLoki,
	},
	"otlp": {
		path: "/v1/logs", contentType: protobuf, accepts: destination.AnyLines, timestamps: "rfc3339ns",
		// What a collector can pass on over gRPC.
		requestBytes: 4_000_000, prepare: prepareOTLP, rowOverhead: 32, spare: 1, judge: judgeOTLP,
	},
	"clickhouse": {
		contentType: ndjson, accepts: destination.JSONLines, timestamps: "rfc3339ns",
		// One block, which is inserted whole or not at all.
		requestBytes: 100_000_000, requestRows: 1_000_000, partBytes: 50_000_000,
		prepare: prepareClickHouse, judge: judgeClickHouse,
	},
}

// newRelicHost matches New Relic's Log API, which Logpush addresses as https://.
var newRelicHost = regexp.MustCompile(`(?i)^(gov-)?log-api(\.\w+)?\.newrelic\.com$`)

// Schemes lists those that New takes.
func Schemes() []string { return slices.Collect(maps.Keys(services)) }

func serviceOf(u *url.URL) service {
	if u.Scheme == "https" && newRelicHost.MatchString(u.Hostname()) {
		return services["newrelic"]
	}
	return services[u.Scheme]
}

// readsRows reports whether rows are framed or checked one by one, and so must come uncompressed.
func (s *service) readsRows() bool { return s.rowOverhead > 0 || s.recordBytes > 0 }
