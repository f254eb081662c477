package generate_test

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/generate"
)

func generated(t *testing.T, ds *dataset.Dataset, cfg generate.Config, n int) []byte {
	t.Helper()
	g, err := generate.New(ds, cfg)
	if err != nil {
		t.Fatal(err)
	}
	var out []byte
	for range n {
		out = g.Append(out)
	}
	return out
}

func builtin(t *testing.T, name string) *dataset.Dataset {
	t.Helper()
	ds, err := new(dataset.Catalog).Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return ds
}

func TestValuesHaveTheirDeclaredTypes(t *testing.T) {
	datasets := []*dataset.Dataset{{Fields: []dataset.Field{{Name: "a\"\n", Type: dataset.FloatArray}, {Name: "b.c", Type: dataset.BoolArray}}}}
	for _, name := range new(dataset.Catalog).Names() {
		datasets = append(datasets, builtin(t, name))
	}
	targets := map[dataset.Type]any{
		dataset.String: new(string), dataset.Int: new(int64), dataset.Float: new(float64), dataset.Bool: new(bool),
		dataset.Timestamp: new(time.Time), dataset.Object: new(map[string]any),
		dataset.StringArray: new([]string), dataset.IntArray: new([]int64), dataset.FloatArray: new([]float64),
		dataset.BoolArray: new([]bool), dataset.ObjectArray: new([]map[string]any),
	}
	for _, ds := range datasets {
		for line := range bytes.Lines(generated(t, ds, generate.Config{}, 30)) {
			var record map[string]json.RawMessage
			if err := json.Unmarshal(line, &record); err != nil || len(record) != len(ds.Fields) {
				t.Fatalf("%s: %s: %v", ds.Name, line, err)
			}
			for _, f := range ds.Fields {
				if err := json.Unmarshal(record[f.Name], targets[f.Type]); err != nil {
					t.Fatalf("%s.%s: %v", ds.Name, f.Name, err)
				}
			}
		}
	}
}

func TestTheSeedDecidesTheRecords(t *testing.T) {
	with := func(seed uint64) []byte { return generated(t, builtin(t, "dns_logs"), generate.Config{Seed: seed}, 10) }
	if first := with(1); !bytes.Equal(first, with(1)) || bytes.Equal(first, with(2)) {
		t.Error("records must differ exactly when seeds do")
	}
}

func TestHTTPRequestsLookLikeTraffic(t *testing.T) {
	const n = 5000
	fields := []string{"ClientIP", "ClientRequestHost", "ClientRequestPath", "EdgeStartTimestamp"}
	var (
		probes, ipv6 int
		last         time.Time
	)
	for line := range bytes.Lines(generated(t, builtin(t, "http_requests"), generate.Config{Fields: fields}, n)) {
		var r struct {
			ClientIP                             netip.Addr
			ClientRequestHost, ClientRequestPath string
			EdgeStartTimestamp                   time.Time
		}
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		reserved := slices.ContainsFunc([]string{"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32"},
			func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(r.ClientIP) })
		if !reserved || r.EdgeStartTimestamp.Before(last) {
			t.Fatalf("a real address, or time running backwards: %s", line)
		}
		last = r.EdgeStartTimestamp
		if r.ClientIP.Is6() {
			ipv6++
		}
		if strings.HasPrefix(r.ClientRequestHost, "internal.") || strings.HasPrefix(r.ClientRequestHost, "health.") ||
			r.ClientRequestPath == "/healthz" || r.ClientRequestPath == "/metrics" {
			probes++
		}
	}
	if probes < n*8/100 || probes > n*12/100 || ipv6 == 0 || !last.After(generate.DefaultStart) {
		t.Errorf("%d probes and %d IPv6 clients in %d records, up to %v", probes, ipv6, n, last)
	}
}
