package manifest

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/deliver-logs/deliver/internal/yamlfile"
)

func expand(text string) (string, error) {
	return expandSecrets(yamlfile.Node{Node: &yaml.Node{Kind: yaml.ScalarNode, Value: text}})
}

func TestASecretStaysOneValue(t *testing.T) {
	t.Setenv("KEY", "a b+/&@${env:URL}")
	t.Setenv("URL", "https://example.com/in?a=1&b=2")
	t.Setenv("HOST", "example.com:8443")
	const escaped = "a%20b%2B%2F%26%40%24%7Benv%3AURL%7D"
	for text, want := range map[string]string{
		"${env:URL}":                                  "https://example.com/in?a=1&b=2",
		"${env:URL}&c=${env:KEY}":                     "https://example.com/in?a=1&b=2&c=" + escaped,
		"https://${env:HOST}/a@b/{DATE}":              "https://example.com:8443/a@b/{DATE}",
		"https://${env:KEY}:${env:KEY}@${env:HOST}/x": "https://" + escaped + ":" + escaped + "@example.com:8443/x",
	} {
		if got, err := expand(text); got != want || err != nil {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"a://b?c=${private}", "a://b?c=${env:private", "a://b?private=${env:NOT_SET}", "${file:missing}"} {
		if _, err := expand(text); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got the error %v", text, err)
		}
	}
}
