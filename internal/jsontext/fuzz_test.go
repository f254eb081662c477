package jsontext

import (
	"bytes"
	"encoding/json"
	"testing"
)

// Quoting, unescaping and compacting agree with encoding/json.
func FuzzText(f *testing.F) {
	for _, seed := range []string{`a\"\\\/\n\u00e9\ud83d\ude00\ud800x`, "é\xff\x00", `{ "a b" : [ 1.0 , "\" " ] }`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		repaired, _ := AppendRepaired(nil, text)
		var want string
		if err := json.Unmarshal(AppendQuoted(nil, repaired), &want); err != nil || want != string([]rune(string(text))) {
			t.Fatalf("%q reads back as %q, %v", text, want, err)
		}
		if json.Unmarshal([]byte(`"`+string(text)+`"`), &want) == nil {
			if got, _ := AppendUnescaped(nil, text); string(got) != want {
				t.Fatalf("%q is unescaped as %q, not %q", text, got, want)
			}
		}
		if compact := new(bytes.Buffer); json.Compact(compact, repaired) == nil {
			if got, _ := AppendCompact(nil, text); !bytes.Equal(got, compact.Bytes()) {
				t.Fatalf("%q is compacted as %q", text, got)
			}
		}
	})
}
