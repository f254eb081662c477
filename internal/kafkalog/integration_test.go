//go:build integration

package kafkalog

import (
	"os"
	"testing"
)

// broker runs the package's tests on the real Kafka that scripts/test-integration starts.
func broker(*testing.T) string { return os.Getenv("DELIVER_TEST_KAFKA") }
