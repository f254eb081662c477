package redact_test

import (
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

const spec = `
name: t
fields: {ip: string, mail: string, link: string, note: string, n: int, ips: array<string>, j: object, jar: object, text: string}
tags:
  ip: [ip, ips, j.peer.addr]
  email: [mail, j.users.mail, text.mail]
  secret: [jar]
  url: [link]
`

// newConfig returns all that a transformer needs but its SQL. Every key exists.
func newConfig(t *testing.T) transform.Config {
	t.Helper()
	catalog, err := dataset.ParseCatalog([]byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	supervisor := engine.NewSupervisor(engine.Config{
		Path: enginetest.Path(t), Timeout: 30 * time.Second,
		Keys: func(name string) ([]byte, error) { return []byte("secret of " + name), nil },
	})
	t.Cleanup(supervisor.Close)
	return transform.Config{Engine: supervisor, Datasets: catalog}
}
