package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

// Parse contacts nothing, so none of the hosts here is looked up or dialled.
func TestRefused(t *testing.T) {
	const keys = "access-key-id=K&secret-access-key=hunter2"
	for conf, want := range map[string]string{
		"":                                                     "not a URL",
		"hunter2":                                              "not a URL",
		"https://u:hunter2@h:x/":                               "not a URL",
		"ftp://u:hunter2@h/":                                   `unknown destination scheme "ftp"; use one of file, http, https, r2, s3`,
		"https://h/" + strings.Repeat("x", 4096):               "over 4096 characters",
		"https:///path":                                        "followed by a host",
		"https://h:99999/":                                     "at most 65535",
		"https://h/?header_A=hunter2#x":                        "write it as %23",
		"https://h/?header_A=hunter2%":                         "not URL-encoded",
		"https://h/?header_A=hunter2%0D%0AB:%20c":              "header_A has a control character",
		"https://h/?header_A:hunter2":                          "form header_Name=value",
		"https://h/?header_content-length=1":                   "header_content-length cannot be set",
		"https://h/?header_Content-Encoding=br":                "can only be gzip",
		"https://h/?header_A=REDACTED":                         "in place of a secret",
		"http://169.254.169.254/":                              "link-local",
		"http://[fe80::1%25eth0]/":                             "link-local",
		"s3://logs/x?endpoint=169.254.169.254":                 "link-local",
		"s3://logs/x?" + keys:                                  "needs a region",
		"s3://logs/x?region=a.b/c":                             "needs a region",
		"s3://logs/x?region=r&secret=hunter2":                  `unknown parameter "secret"`,
		"s3://logs/x?region=r&hunter2":                         "has no value",
		"s3://logs/x?region=r&region=s":                        `"region" is given twice`,
		"s3://logs/x?region=r&access-key-id=K":                 "or neither",
		"s3://logs/x?region=r&sse=kms":                         "must be AES256",
		"s3://logs/x?endpoint=h/logs":                          "endpoint must be a host",
		"s3://logs/x?endpoint=u:hunter2@h":                     "endpoint must be a host",
		"s3://K:hunter2@logs/x?region=r":                       "not before an @",
		"s3://h:9000/logs?region=r":                            "a host goes in the endpoint parameter",
		"s3://logs/a/../b?region=r":                            `".." element`,
		"s3://logs/{date}?region=r":                            `unknown placeholder "{date}"`,
		"s3://logs/" + strings.Repeat("x", 1000) + "?region=r": "path is too long",
		"r2://logs/x?" + keys:                                  "needs account-id",
		"r2://logs/x?account-id=evil.example/&" + keys:         "needs account-id",
		"r2://logs/x?account-id=a&region=r&" + keys:            `unknown parameter "region"`,
		"file:///tmp/x":                                        "--file-root",
	} {
		_, err := Parse(conf, Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s: got %v, want %s", conf, err, want)
		}
	}
}

func TestFileRoot(t *testing.T) {
	base := t.TempDir()
	root := filepath.Join(base, "root")
	for _, err := range []error{
		os.MkdirAll(root+"/real", 0o700), os.Mkdir(root+"-other", 0o700),
		os.Symlink(root+"/real", root+"/in"), os.Symlink(base, root+"/out"), os.Symlink("..", root+"/up"),
		os.Symlink(base+"/absent", root+"/dangling"), os.Symlink(root, base+"/alias"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	const outside = "must lie under the file root"
	for path, want := range map[string]string{
		root: "", root + "/new/{DATE}/": "", root + "/in/x": "", base + "/alias/x": "",
		base: outside, root + "-other": outside, root + "/out/x": outside, root + "/up/x": outside,
		root + "/../x": `".."`, root + "/out/%2e%2e/root": `".."`,
		root + "/dangling/x": "no such file", root + "/x?mode=1": `unknown parameter "mode"`, "logs/x": "absolute path",
	} {
		for _, fileRoot := range []string{root, base + "/alias"} {
			_, err := Parse("file://"+path, Options{FileRoot: fileRoot})
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s under %s: got %v, want %q", path, fileRoot, err, want)
			}
		}
	}
}

func TestMaskAndName(t *testing.T) {
	for conf, want := range map[string]string{
		"s3://logs/a/{DATE}?region=r&access-key-id=K&secret-access-key=S&endpoint=h": "s3://logs/a/{DATE}?region=r&access-key-id=REDACTED&secret-access-key=REDACTED&endpoint=h",
		"https://user:pw@h:8443/v1/logs?header_Authorization=Bearer%20T&format=x":    "https://REDACTED@h:8443/v1/logs?header_Authorization=REDACTED&format=x",
		"https://h/?Api-Key=K&k=V&T&dG9rZW4=":                                        "https://h/?Api-Key=REDACTED&k=REDACTED&REDACTED&REDACTED",
		"https://h/receiver/v1/http/ZaVnC4dhaV39Tn37_x-y==":                          "https://h/receiver/v1/http/REDACTED",
		"https://h/inputs/0b7c1f0e-3d5a-4c1b-9e2f-6a8d7c5b4e3f/tag":                  "https://h/inputs/REDACTED/tag",
		"http://h/ingest/zero_trust_network_sessions":                                "http://h/ingest/zero_trust_network_sessions",
	} {
		if got := destination.Mask(conf); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		name, _, _ := strings.Cut(strings.Replace(want, "REDACTED@", "", 1), "?")
		if dest, err := Parse(conf, Options{}); err != nil || dest.Info().Name != name {
			t.Errorf("%s: got %+v, %v; want the name %s", conf, dest, err, name)
		}
		if _, err := Parse(want, Options{}); (err == nil) != (want == conf) {
			t.Errorf("parsing %s: %v", want, err)
		}
	}
	for _, conf := range []string{"hunter2", "user:hunter2@h", "https://u:hunter2@h:x/"} {
		if got := destination.Mask(conf); got != destination.Redacted {
			t.Errorf("%s: got %s", conf, got)
		}
	}
}
