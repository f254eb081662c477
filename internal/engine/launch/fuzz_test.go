package launch

import (
	"path/filepath"
	"strings"
	"testing"
)

// elsewhere is an engine whose folder has another path in its own container.
type elsewhere struct{ Process }

func (elsewhere) Started() Started { return Started{Folder: "/there/engine"} }
func (elsewhere) Folder() string   { return "/here/engine" }

// No handshake leads anywhere but to a name in the engine's own folder.
func FuzzHandshake(f *testing.F) {
	for _, address := range []string{"/there/engine/a.sock", "/there/engine/../b", "/there/engine/a/.", "/there/engine/a/b/..", "/there/engine/a/"} {
		f.Add("1|1|unix|" + address + "|grpc|")
	}
	f.Fuzz(func(t *testing.T, line string) {
		socket, err := socketOf(elsewhere{}, line)
		if err != nil {
			return
		}
		named := filepath.Clean(strings.Split(line, "|")[3])
		if !strings.HasPrefix(line, "1|1|unix|") || filepath.Dir(socket) != "/here/engine" || socket != strings.Replace(named, "/there/", "/here/", 1) {
			t.Fatalf("%q leads to %s", line, socket)
		}
	})
}
