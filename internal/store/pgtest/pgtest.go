// Package pgtest makes databases in the PostgreSQL that scripts/test-integration starts.
package pgtest

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// NewDatabase returns the URL of an empty database, which goes with the server.
func NewDatabase(t testing.TB) string {
	t.Helper()
	server := os.Getenv("DELIVER_TEST_POSTGRES")
	if server == "" {
		t.Fatal("run this test with scripts/test-integration")
	}
	conn, err := pgx.Connect(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	name := "test_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(server, "postgres") + name
}
