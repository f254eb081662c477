package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const clearLine = "\r\x1b[K"

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// showProgress draws a bar on standard error, if that is a terminal, until
// erase is called. A total of 0 means that it is unknown.
func showProgress(measure func() (done, total int64)) (erase func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	stop := make(chan struct{})
	go func() {
		start, tick := time.Now(), time.Tick(100*time.Millisecond)
		for {
			select {
			case <-stop:
				return
			case <-tick:
				done, total := measure()
				line := progressLine(done, total, time.Since(start))
				// A line that wraps cannot be erased.
				if columns, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && columns > 0 && len(line) >= columns {
					line = line[len(line)-columns+1:]
				}
				fmt.Fprint(os.Stderr, clearLine, line)
			}
		}
	}()
	return func() {
		stop <- struct{}{}
		fmt.Fprint(os.Stderr, clearLine)
	}
}

func progressLine(done, total int64, elapsed time.Duration) string {
	const width = 30
	figures := fmt.Sprintf("%s, %s/s", humanize.Bytes(uint64(done)), humanize.Bytes(uint64(float64(done)/elapsed.Seconds())))
	if total == 0 {
		return figures
	}
	done = min(done, total) // a file may grow while it is read
	return fmt.Sprintf("[%-*s] %3d%%  %s", width, strings.Repeat("=", int(done*width/total)), done*100/total, figures)
}
