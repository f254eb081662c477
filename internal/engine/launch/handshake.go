package launch

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// AwaitSocket checks an engine's handshake, and returns where this program can reach it.
// On an error the engine has ended.
func AwaitSocket(p Process, timeout time.Duration) (string, error) {
	deadline := time.AfterFunc(timeout, p.Kill)
	line := p.Handshake()
	inTime := deadline.Stop()
	socket, err := socketOf(p, line)
	if inTime && err == nil {
		return socket, nil
	}
	p.Kill()
	switch end := p.Wait(); {
	case !inTime:
		err = fmt.Errorf("made no handshake within %s", timeout)
	case line == "":
		err = fmt.Errorf("ended before its handshake: %w", end)
	}
	return "", fmt.Errorf("%s %w", p.Started().Path, err)
}

// socketOf reads go-plugin's line, CORE|VERSION|NETWORK|ADDRESS|PROTOCOL.
func socketOf(p Process, line string) (string, error) {
	parts := strings.Split(line, "|")
	switch {
	case len(parts) < 5 || parts[0] != "1" || parts[4] != "grpc":
		return "", fmt.Errorf("printed %q instead of a handshake", line)
	case parts[1] != strconv.Itoa(ProtocolVersion):
		return "", fmt.Errorf("speaks protocol version %q, but this program speaks %d", parts[1], ProtocolVersion)
	case parts[2] != "unix" || filepath.Dir(filepath.Clean(parts[3])) != p.Started().Folder:
		return "", fmt.Errorf("listens on %s %q, not on a socket in PLUGIN_UNIX_SOCKET_DIR", parts[2], parts[3])
	}
	return filepath.Join(p.Folder(), filepath.Base(filepath.Clean(parts[3]))), nil
}
