package infer_test

import (
	"strings"
	"testing"
)

func TestTags(t *testing.T) {
	for records, want := range map[string]string{
		`{"a":"-"} {"a":"2001:db8::1","b":["10.0.0.1:80"],"id.h":"10.0.0.1"}`:                "ip a, ip b, ip id.h",
		`{"sourceIPAddress":"AWS Internal","zip_size":1,"ship":"x","has_email":true}`:        "ip sourceIPAddress",
		`{"req":{"to":[{"who":"ann@example.com"}],"Headers":{"Cookie":"a=1","accept":"*"}}}`: "email req.to.who, secret req.Headers.Cookie",
		`{"userName":"ann","user_agent":"curl/8.1.2","p":"/a?b=1","q":"/a","geo":{"lat":1}}`: "user userName, url p, location geo.lat",
		`{"h":"Bearer abc","version":"1.2.3","at":"12:30:45"}`:                               "secret h",
		// Keys that are data must not show in the specification.
		`{"seen":{"ann@example.com":{"from":"x"},"a b":"10.0.0.1"}}`: "ip seen, email seen",
	} {
		var got []string
		for _, tagging := range draftOf(t, strings.ReplaceAll(records, "} {", "}\n{")).Dataset.Tags {
			got = append(got, string(tagging.Tag)+" "+tagging.Name())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q, want %s", records, got, want)
		}
	}
}
