// Package lategc, once imported, puts off the first garbage collection until the heap reaches 64 MiB.
// From the usual 4 MiB it would take five collections to get there, a twentieth of a short run.
//
// It is a package of its own so that it starts before the libraries whose set-up fills those 4 MiB.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The runtime scales its least heap by the same percentage.
	usual := debug.SetGCPercent(1600)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
