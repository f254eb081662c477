package conf

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

// Nothing that is shown of a destination has its secret, be that a password or a parameter.
// Parse contacts nothing, so no host is looked up or dialled.
func FuzzParse(f *testing.F) {
	const marker = "Hunter2"
	for _, seed := range [][3]string{
		{"https", "h.example/in/{DATE}", "tags=a&max-request-bytes=2000&proxy=http://p.example"},
		{"s3", "logs/a/{HOUR}", "region=r&access-key-id=K&sse=AES256&endpoint=h.example&format=parquet"},
		{"r2", "logs", "account-id=a&access-key-id=K"},
		{"gs", "logs/a", "endpoint=h.example"},
		{"azure", "a.blob.core.windows.net/c/f", "sv=1&tls=false"},
		{"kinesis", "logs", "region=r&access-key-id=K&sts-assume-role-arn=a"},
		{"kafka", "a.example:1,b.example:2/topic", "sasl=plain"},
		{"splunk", "h.example/services/collector/raw", "channel=c&ack-timeout=1m"},
		{"elasticsearch", "h.example/logs-{DATE}/_bulk", "pipeline=p"},
		{"loki", "h.example", "label_a=b&max-age=1h"},
		{"clickhouse", "h.example/db.table", "async_insert=1"},
	} {
		f.Add(seed[0], seed[1], seed[2], "a/b&c=d")
	}
	f.Fuzz(func(t *testing.T, scheme, location, query, middle string) {
		if strings.Contains(scheme+location+query, marker) || strings.ContainsAny(scheme, ":/?") || strings.Contains(location, "?") {
			return
		}
		secret := url.QueryEscape(marker + middle + marker)
		confs := []string{scheme + "://user:" + secret + "@" + location + "?" + query}
		for _, name := range []string{"header_Authorization", "secret-access-key", "sig", "credentials", "tls-key", "password"} {
			confs = append(confs, scheme+"://"+location+"?"+query+"&"+name+"="+secret)
		}
		for _, conf := range confs {
			shown := destination.Mask(conf)
			if d, err := Parse(conf, Options{}); err != nil {
				shown += " " + err.Error()
			} else if _, err := Parse(shown, Options{}); err == nil {
				t.Fatalf("the masked form of %s passes for a destination", conf)
			} else {
				shown += " " + d.Info().Name
			}
			if strings.Contains(shown, marker) {
				t.Fatalf("%s shows %s", conf, shown)
			}
		}
	})
}

// A folder that is accepted lies under the file root.
func FuzzFolder(f *testing.F) {
	for _, seed := range []string{"/a/{DATE}?compression=zstd", "/a/%2e%2e/..", "-beside", ""} {
		f.Add(seed)
	}
	root, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		d, err := Parse("file://"+root+rest, Options{FileRoot: root})
		if err != nil {
			return
		}
		if folder := strings.TrimPrefix(d.Info().Identity, "file://"); !strings.HasPrefix(filepath.Clean(folder)+"/", root+"/") {
			t.Fatalf("%q leads to %s", rest, folder)
		}
	})
}
