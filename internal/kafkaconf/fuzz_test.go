package kafkaconf

import (
	"errors"
	"net/url"
	"strings"
	"testing"
)

// A password, percent-encoded or not, never comes out in an error, a broker's address or the topic's name.
func FuzzParse(f *testing.F) {
	f.Add("p@ss", "a:1,[::1]:2/topic?sasl=plain&tls=false")
	f.Add("/x?", "a:1?tls-ca=file&other=1")
	const marker = "Hunter2"
	f.Fuzz(func(t *testing.T, middle, rest string) {
		if strings.Contains(rest, marker) {
			return
		}
		password := marker + middle + marker
		encoded := "kafka://" + url.UserPassword("user", password).String() + "@" + rest
		for _, text := range []string{encoded, "kafka://user:" + password + "@" + rest} {
			c, err := Parse(text, func(string) ([]byte, error) { return nil, errors.New("no such file") })
			shown := strings.Join(c.Brokers, ",") + c.Name + c.Rest.Encode()
			if err != nil {
				shown = err.Error()
			}
			if strings.Contains(shown, marker) {
				t.Fatalf("%s shows %s", text, shown)
			}
		}
		if u, err := ParseURL(encoded); err == nil && !strings.Contains(rest, "@") {
			if got, _ := u.User.Password(); got != password || !strings.HasPrefix(rest, u.Host) {
				t.Fatalf("%s has the password %q and the brokers %q", encoded, got, u.Host)
			}
		}
	})
}
