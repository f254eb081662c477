// Package host is engine-host's service and its client: engines started in one
// container for a deliver in another. docs/sidecar.md describes the protocol.
package host

import (
	"time"

	"github.com/deliver-logs/deliver/internal/engine/launch"
)

const (
	version = 1

	maxRequestSize = 4 << 10
	maxRepliesSize = 64 << 10
	// patience is how long either side waits for what should come at once.
	patience = 5 * time.Second
)

// The operations. A connection carries one.
const (
	opPing   = "ping"
	opStart  = "start"
	opStage  = "stage"
	opAccept = "accept"
)

type request struct {
	Version int    `json:"version"`
	Op      string `json:"op"`
	launch.Request
}

// A reply has at most one of its optional fields. A start gets three
// replies: Started, Handshake and Exit.
type reply struct {
	Version   int             `json:"version"`
	Error     string          `json:"error,omitempty"`
	Started   *launch.Started `json:"started,omitempty"`
	Handshake string          `json:"handshake,omitempty"`
	Exit      *launch.Exit    `json:"exit,omitempty"`
	launch.Staged
}
