package yamlfile

import (
	"strings"
	"testing"
)

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":              "indent with spaces",
		"a: 1\nb:\u00a02\nc: 3\n":   "no-break space",
		"a: 1\nb: {c: 1}\n'a': 2\n": `f.yaml:3: "a" is already given on line 1`,
		"a: &k b\n*k : 1\n":         "f.yaml:2: a key must be written out",
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1): "deeper than 100",
	} {
		if _, err := parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	if _, err := parse("f.yaml", []byte(strings.Repeat("[", maxDepth)+strings.Repeat("]", maxDepth))); err != nil {
		t.Error(err)
	}
}
