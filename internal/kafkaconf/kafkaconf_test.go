package kafkaconf

import (
	"encoding/pem"
	"io/fs"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTLSAndEachMechanism(t *testing.T) {
	// Only for its certificate, which is valid for 127.0.0.1.
	web := httptest.NewTLSServer(nil)
	web.Close()
	authority := func(string) ([]byte, error) {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), nil
	}
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(web.TLS), kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "ada", "p@ss/word"))
		if err != nil {
			t.Fatal(err)
		}
		defer cluster.Close()
		at := "@" + cluster.ListenAddrs()[0] + "?sasl=" + mechanism
		for url, connects := range map[string]bool{
			"kafka://ada:p%40ss%2Fword" + at + "&tls-ca=ca.pem": true,
			"kafka://ada:wrong" + at + "&tls-ca=ca.pem":         false,
			"kafka://ada:p%40ss%2Fword" + at:                    false, // an unknown authority
		} {
			conf, err := Parse(url, authority)
			if err != nil {
				t.Fatal(err)
			}
			client, err := kgo.NewClient(conf.Options()...)
			if err != nil {
				t.Fatal(err)
			}
			if err := client.Ping(t.Context()); (err == nil) != connects {
				t.Errorf("%s: %v", url, err)
			}
			client.Close()
		}
	}
}

func TestParts(t *testing.T) {
	c, err := Parse("kafka://a:1,[::1]:2/name?tls=false&other=x", nil)
	if err != nil || !slices.Equal(c.Brokers, []string{"a:1", "[::1]:2"}) || c.Name != "name" || c.Rest.Encode() != "other=x" || c.tls != nil {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestErrorsNeverQuoteThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"http://u:secret@a:1":                "write it as",
		"kafka://u:secret%zz@a:1":            "write it as",
		"kafka://u:1/secret@a:1":             "write it as",
		"kafka://u:1?secret@a:1":             "write it as",
		"kafka://u:secret@a":                 "HOST:PORT",
		"kafka://u:secret@a:1?sasl=md5":      "sasl must be",
		"kafka://a:1?sasl=plain":             "SASL needs",
		"kafka://u:secret@a:1?tls=maybe":     "tls must be",
		"kafka://u:secret@a:1?tls-ca=ca.pem": "tls-ca: file does not exist",
	} {
		_, err := Parse(url, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
