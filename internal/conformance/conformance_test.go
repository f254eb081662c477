package conformance_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

var update = flag.Bool("update", false, "rewrite the expected output in sql/")

// TestSQL holds our own engine to the wording of its refusals as well.
func TestSQL(t *testing.T) {
	key, _ := conformance.Keys("rfc4231")
	t.Setenv("DELIVER_KEY_RFC4231", string(key))
	supervisor := enginetest.Start(t)
	for _, file := range conformance.SQLFiles() {
		t.Run(file.Name, func(t *testing.T) {
			err := file.Run(t.Context(), supervisor, func(o conformance.Outcome) {
				switch {
				case o.Err != nil:
					t.Errorf("%s: %v", o.Name, o.Err)
				case *update:
					o.Want.Data = []byte(o.Got)
				case o.Got != string(o.Want.Data):
					t.Errorf("%s: %s", o.Name, o.Diff())
				}
			})
			if err == nil && *update {
				err = os.WriteFile(filepath.Join("sql", file.Name), txtar.Format(file.Archive), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestEngineConforms(t *testing.T) {
	for _, check := range conformance.Checks() {
		t.Run(check.Name, func(t *testing.T) {
			t.Parallel()
			if err := check.Run(t.Context(), enginetest.Path(t)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestChecksCatchFaults(t *testing.T) {
	wrap := func(command string) string {
		return enginetest.Script(t, strings.ReplaceAll(command, "ENGINE", enginetest.Path(t)))
	}
	faulty := map[string]struct{ binary, want string }{
		"makes the handshake and reports its health": {wrap("echo hello"), `printed "hello" instead of a handshake`},
		"refuses to start without the cookie":        {wrap("exit 0"), "should exit with an error"},
		"picks its version from those offered":       {wrap(`echo "1|${PLUGIN_PROTOCOL_VERSIONS%%,*}|unix|x|grpc"`), `version "9999"`},
		"outlasts SIGINT":                            {wrap(`ENGINE "$@" & wait`), "Unavailable"},
		"exits on Shutdown":                          {wrap(`ENGINE "$@"; exit 3`), "exit status 3"},
		"exits when the lifeline closes":             {wrap(`exec ENGINE "$1" "$2"`), "still running"},
		"answers each batch exactly once":            {enginetest.Rewriting(t, "n > 0", "n >= 0"), "some rows filtered: column 0"},
		"keeps to its memory limit":                  {wrap(`exec ENGINE "$3" "$4"`), "should exit with 70"},
		"SQL: star.txt":                              {enginetest.Rewriting(t, "SELECT * FROM", "SELECT 1 AS x FROM"), "-- want --"},
	}
	for _, check := range conformance.Checks() {
		if c, ok := faulty[check.Name]; ok {
			delete(faulty, check.Name)
			t.Run(check.Name, func(t *testing.T) {
				t.Parallel()
				if err := check.Run(t.Context(), c.binary); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
			})
		}
	}
	if len(faulty) > 0 {
		t.Errorf("no such checks: %v", faulty)
	}
}
