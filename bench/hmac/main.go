// Command hmac prints the CPU nanoseconds that bare HMAC-SHA256 takes for each line of standard input.
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"syscall"
)

func main() {
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	values := bytes.Fields(text)
	mac, sum := hmac.New(sha256.New, []byte("key")), make([]byte, 0, sha256.Size)
	runtime.GC() // so that none runs beside the hashing
	start := cpuNanos()
	for _, value := range values {
		mac.Reset()
		mac.Write(value)
		sum = mac.Sum(sum[:0])
	}
	fmt.Println(float64(cpuNanos()-start) / float64(len(values)))
}

func cpuNanos() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}
