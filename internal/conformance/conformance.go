// Package conformance tests a program against the engine contract in docs/engine.md.
// `engine-host check` and the Go tests both run it.
package conformance

import (
	"context"
	"time"
)

// patience bounds each wait for an engine. It allows for a busy machine.
const patience = 30 * time.Second

// A Check is one promise of the contract.
type Check struct {
	Name string
	// Vital is set if no later check can pass without this one.
	Vital bool
	Run   func(ctx context.Context, binary string) error
}

// Checks returns the whole suite.
func Checks() []Check {
	checks := []Check{
		{Name: "makes the handshake and reports its health", Vital: true, Run: onEngine(checkHealth)},
		{Name: "refuses to start without the cookie", Run: checkCookie},
		{Name: "picks its version from those offered", Run: checkVersions},
		{Name: "outlasts SIGINT", Run: onEngine(checkInterrupt)},
		{Name: "exits on Shutdown", Run: onEngine(checkShutdown)},
		{Name: "exits when the lifeline closes", Run: onEngine(checkLifeline)},
		{Name: "answers each batch exactly once", Run: onEngine(checkReplies)},
		{Name: "keeps to its memory limit", Run: checkMemory},
	}
	for _, file := range SQLFiles() {
		checks = append(checks, Check{Name: "SQL: " + file.Name, Run: file.check})
	}
	return checks
}
