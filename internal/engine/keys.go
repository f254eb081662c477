package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// Keys finds the secret that pseudonym() knows by a name, which is in lower case. It returns nothing if there is none.
type Keys func(name string) ([]byte, error)

func keyVariable(name string) string { return "DELIVER_KEY_" + strings.ToUpper(name) }

// LocalKeys reads a key from the variable DELIVER_KEY_<NAME>, or else from the file of its name in dir, if dir is not empty.
func LocalKeys(dir string) Keys {
	return func(name string) ([]byte, error) {
		if key := os.Getenv(keyVariable(name)); key != "" || dir == "" {
			return []byte(key), nil
		}
		key, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return bytes.TrimRight(key, "\r\n"), err
	}
}

// keysFor gathers only the keys that a plan uses. A missing one is a fault in the SQL.
func (s *Supervisor) keysFor(source Source, plan *enginepb.Plan) (keys []*enginepb.Key, err error) {
	for _, use := range plan.GetKeys() {
		name := use.GetName()
		// The engine is not trusted to name a file.
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return nil, errors.New("the engine's plan wants a key with an impossible name")
		}
		secret, err := s.fleet.config.Keys(name)
		if err != nil {
			return nil, fmt.Errorf("read the key %q: %w", name, err)
		}
		if len(secret) == 0 {
			return nil, &SQLError{SQL: source.SQL, Diagnostics: []Diagnostic{{
				Message:  fmt.Sprintf("there is no key named %q", name),
				Hint:     fmt.Sprintf("set %s, or put it in the file %s of --key-dir", keyVariable(name), name),
				Position: position(use.GetPosition()),
			}}}
		}
		keys = append(keys, &enginepb.Key{Name: name, Secret: secret})
	}
	return keys, nil
}
