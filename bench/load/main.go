// Command load is the sender and the sink of the service benchmarks. It prints the sink's URL,
// then reads one JSON order a line from standard input and answers each with a line of JSON.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
)

// order is one thing to do to a server.
type order struct {
	Action        string // push, backlog, zones or produce
	URL, Token    string
	Form          form   // push
	Times         int    // push: how often to send the input, if more than once
	Expect        int64  // push: how many records the sink will then have had in all; 0 not to wait
	Broker, Topic string // produce
	Backlog       int64  // backlog, zones: how far behind to keep the largest zone
	Zones         int
	Seconds       int
}

type answer map[string]any

func main() {
	input := flag.String("input", "", "the NDJSON `file` to send")
	received := flag.String("received", "", "save what the sink gets from the first push in this `file`")
	flag.Parse()
	if err := run(*input, *received); err != nil {
		log.Fatal(err)
	}
}

func run(input, received string) error {
	text, err := os.ReadFile(input)
	if err != nil {
		return err
	}
	s := newSender(slices.Collect(bytes.Lines(text)))
	if received != "" {
		file, err := os.Create(received)
		if err != nil {
			return err
		}
		s.sink.saved.Store(file)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, &s.sink)) }()
	fmt.Printf("http://%s\n", listener.Addr())

	actions := map[string]func(order) (answer, error){
		"push": s.push, "backlog": s.buildBacklog, "zones": s.zoneTraffic, "produce": s.produce,
	}
	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		action, ok := actions[o.Action]
		if !ok {
			return fmt.Errorf("unknown action %q", o.Action)
		}
		result, err := action(o)
		if err != nil {
			result = answer{"error": err.Error()}
		}
		if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
			return err
		}
	}
}
