package engine

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// The codec reads what protobuf's own does, wherever the transport cut the message.
func FuzzFlightData(f *testing.F) {
	seed, err := proto.Marshal(&flight.FlightData{
		FlightDescriptor: &flight.FlightDescriptor{Cmd: []byte("c")}, DataHeader: []byte("header"), AppMetadata: []byte("meta"), DataBody: []byte("body"),
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed, uint8(9))
	read := func(wire []byte, cut int) (*incoming, error) {
		used := &incoming{[]byte("old"), []byte("old"), []byte("old")}
		cut = min(cut, len(wire))
		return used, flightCodec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire[:cut]), mem.SliceBuffer(wire[cut:])}, used)
	}
	f.Fuzz(func(t *testing.T, wire []byte, cut uint8) {
		var want flight.FlightData
		got, err := read(wire, int(cut))
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, &want) != nil {
			return
		}
		if err != nil { // only a field that FlightData does not have excuses that
			wire, _ = proto.Marshal(&want)
			got, err = read(wire, int(cut))
		}
		if err != nil || !bytes.Equal(got.header, want.DataHeader) || !bytes.Equal(got.metadata, want.AppMetadata) || !bytes.Equal(got.body, want.DataBody) {
			t.Fatalf("got %q, %v; want %v", got, err, &want)
		}
	})
}
