package engine

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// FlightData's field numbers.
const (
	dataHeaderField  = 2
	appMetadataField = 3
	dataBodyField    = 1000
)

// flightCodec puts FlightData on the wire without the stock codec's copies:
// none on the way out, and one, into reused memory, on the way in.
type flightCodec struct{}

// An outgoing message is FlightData with its body still in the columns' own
// buffers. gRPC reads them after the send returns, so they must not change until the reply.
type outgoing struct {
	head *flight.FlightData
	body mem.BufferSlice
}

// Write adds p to the body without copying it.
func (o *outgoing) Write(p []byte) (int, error) {
	o.body = append(o.body, mem.SliceBuffer(p))
	return len(p), nil
}

// An incoming message is FlightData whose memory is reused.
type incoming struct {
	header, metadata, body []byte
}

func (flightCodec) Name() string { return "proto" }

func (flightCodec) Marshal(v any) (mem.BufferSlice, error) {
	message := v.(*outgoing)
	head, err := proto.Marshal(message.head)
	head = protowire.AppendTag(head, dataBodyField, protowire.BytesType)
	head = protowire.AppendVarint(head, uint64(message.body.Len()))
	return append(mem.BufferSlice{mem.SliceBuffer(head)}, message.body...), err
}

func (flightCodec) Unmarshal(data mem.BufferSlice, v any) error {
	message := v.(*incoming)
	message.header, message.metadata, message.body = message.header[:0], message.metadata[:0], message.body[:0]
	r := data.Reader()
	defer r.Close()
	for r.Remaining() > 0 {
		tag, tagErr := binary.ReadUvarint(r)
		size, sizeErr := binary.ReadUvarint(r)
		number, wireType := protowire.DecodeTag(tag)
		// Every field of FlightData has a length.
		if tagErr != nil || sizeErr != nil || wireType != protowire.BytesType || size > uint64(r.Remaining()) {
			return errors.New("malformed FlightData")
		}
		field := new([]byte)
		switch number {
		case dataHeaderField:
			field = &message.header
		case appMetadataField:
			field = &message.metadata
		case dataBodyField:
			field = &message.body
		}
		*field = jsontext.Grow((*field)[:0], int(size)+jsontext.Padding)[:size]
		if _, err := io.ReadFull(r, *field); err != nil {
			return err
		}
	}
	return nil
}
