package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

const (
	// Each open stream keeps buffers in the engine, so only so many wait for their query's next batch.
	maxIdleExchanges = 32
	// The engine promises 64 MiB of data; the rest is room for framing and failures.
	maxReplySize = 80 << 20
)

// An exchange is one DoExchange stream, with one batch in flight at a time.
type exchange struct {
	query  *Query
	stream grpc.ClientStream
	close  context.CancelFunc
	reader *ipc.Reader
	into   *incoming // where the next message goes
}

// roundTrip sends a batch on one of the query's streams. The reply lives in into.
func (p *process) roundTrip(q *Query, batch arrow.RecordBatch, run *enginepb.BatchContext, into *incoming) (reply *answer, err error) {
	e := p.takeIdle(q)
	err = p.call(func() (err error) {
		if e == nil {
			if e, err = p.openExchange(q); err != nil {
				return err
			}
		}
		if err = e.sendBatch(batch, run); err == nil {
			reply, err = e.receive(into, int(batch.NumRows()))
		}
		if err != nil {
			e.close()
		}
		return err
	})
	if err == nil {
		p.putIdle(e)
	}
	return reply, err
}

func (p *process) takeIdle(q *Query) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range slices.Backward(p.idle) {
		if e.query == q {
			p.idle = slices.Delete(p.idle, i, i+1)
			return e
		}
	}
	return nil
}

func (p *process) putIdle(e *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = append(p.idle, e); len(p.idle) > maxIdleExchanges {
		p.idle[0].close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *process) openExchange(q *Query) (*exchange, error) {
	ctx, cancel := context.WithCancel(context.Background())
	stream, err := p.flight.DoExchange(ctx, grpc.ForceCodecV2(flightCodec{}), grpc.MaxCallRecvMsgSize(maxReplySize))
	e := &exchange{query: q, stream: stream, close: cancel}
	if err == nil {
		err = e.send(ipc.GetSchemaPayload(q.Input, memory.DefaultAllocator), &flight.FlightData{
			FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(q.sql)},
			AppMetadata:      q.options,
		})
	}
	if err == nil {
		// The engine may keep its schema until its first reply.
		e.reader, err = ipc.NewReaderFromMessageReader(e, ipc.WithDelayReadSchema(true))
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return e, nil
}

func (e *exchange) sendBatch(batch arrow.RecordBatch, run *enginepb.BatchContext) error {
	payload, err := ipc.GetRecordBatchPayload(batch)
	if err != nil {
		return err
	}
	metadata, err := proto.Marshal(run)
	if err != nil {
		return err
	}
	return e.send(payload, &flight.FlightData{AppMetadata: metadata})
}

func (e *exchange) send(payload ipc.Payload, head *flight.FlightData) error {
	head.DataHeader = payload.Meta().Bytes()
	message := &outgoing{head: head}
	if err := payload.SerializeBody(message); err != nil {
		return err
	}
	// EOF means that the engine ended the stream; the next receive says why.
	if err := e.stream.SendMsg(message); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// Message, Retain and Release make the exchange an ipc.MessageReader.
func (e *exchange) Message() (*ipc.Message, error) {
	if err := e.stream.RecvMsg(e.into); err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(e.into.header), memory.NewBufferBytes(e.into.body)), nil
}

func (*exchange) Retain()  {}
func (*exchange) Release() {}

// An answer is the engine's reply to one batch.
type answer struct {
	batch   arrow.RecordBatch
	sources []uint32
	report  enginepb.BatchReport
}

func (e *exchange) receive(into *incoming, rowsSent int) (*answer, error) {
	e.into = into
	defer func() { e.into = nil }()
	if !e.reader.Next() {
		return nil, errors.Join(e.reader.Err(), io.ErrUnexpectedEOF)
	}
	reply := &answer{batch: e.reader.RecordBatch()}
	reply.batch.Retain() // the stream's next user must not release it
	if err := proto.Unmarshal(into.metadata, &reply.report); err != nil {
		return nil, err
	}
	return reply, reply.check(rowsSent)
}

// check holds the engine to the promises that the accounting of records rests on.
func (a *answer) check(rowsSent int) error {
	errBroken := errors.New("the reply breaks the engine contract")
	if a.batch.NumCols() == 0 {
		return errBroken
	}
	sources, ok := a.batch.Column(0).(*array.Uint32)
	if !ok {
		return errBroken
	}
	a.sources = sources.Uint32Values()
	if n := len(a.sources); !slices.IsSorted(a.sources) || n > 0 && int(a.sources[n-1]) >= rowsSent {
		return errBroken
	}
	previous := -1
	for _, failure := range a.report.GetFailures() {
		row := int(failure.GetRow())
		if _, hasOutput := slices.BinarySearch(a.sources, failure.GetRow()); hasOutput || row <= previous || row >= rowsSent {
			return errBroken
		}
		previous = row
	}
	return nil
}
