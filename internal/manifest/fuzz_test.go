package manifest

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A manifest is refused with its file's name, or can be sent.
func FuzzLoad(f *testing.F) {
	f.Add("datasets: [deliver.yaml]\ntransformers:\n- {name: 1, sql: SELECT 1}\n- {name: b, sql_file: deliver.yaml}\n")
	f.Add("jobs:\n- &j\n  name: a\n  enabled: true\n  filter: {where: {key: a, value: [1.5, x]}}\n- <<: *j\n  output_options: {sample_rate: 0.5}\n")
	f.Add("jobs: [{output_options: {sample_rate: .inf}}]")
	f.Add("jobs: [{max_backlog: !!int x}]")
	path := filepath.Join(f.TempDir(), "deliver.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `/\$`) {
			return // it could name a file or a variable that is not the test's
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := Load(path)
		if err == nil {
			_, err = json.Marshal(m.body)
		}
		if err != nil && !strings.HasPrefix(err.Error(), path+":") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

// Whatever a secret holds, it reads back as the one value that it stands for.
func FuzzSecrets(f *testing.F) {
	f.Add("a b+/&@${env:KEY}#?%41", "a/@b")
	f.Fuzz(func(t *testing.T, secret, folder string) {
		if secret == "" || strings.Contains(secret, "\x00") {
			return // no variable can hold it
		}
		t.Setenv("KEY", secret)
		text, err := expand("https://${env:KEY}:${env:KEY}@host/" + url.QueryEscape(folder) + "?a=${env:KEY}&b=1")
		if err != nil {
			t.Fatal(err)
		}
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		password, _ := u.User.Password()
		if query := u.Query(); u.Host != "host" || u.User.Username() != secret || password != secret || query.Get("a") != secret || len(query) != 2 {
			t.Fatalf("%q became %s", secret, text)
		}
	})
}
