package gzipcut

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/deliver-logs/deliver/internal/records"
)

func splice(content []byte, at uint16, remove uint8, patch []byte) []byte {
	from := int(at) % (len(content) + 1)
	return slices.Concat(content[:from], patch, content[min(from+int(remove), len(content)):])
}

// A body that a Cutter accepts, changed or not, has the records that a Reader finds in it.
func FuzzCut(f *testing.F) {
	f.Add([]byte("{\"a\":1}\n"), []byte(`{"b":"}"}`), false, uint16(20), uint8(1), []byte{0})
	f.Add([]byte("{\"a\":\"some text\"}\n{\"b\":[{}]}\n"), []byte("{\"c\":1}\r\n"), true, uint16(3), uint8(1), []byte{1})
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	var cutter Cutter
	f.Fuzz(func(t *testing.T, lines, last []byte, manyPieces bool, at uint16, remove uint8, patch []byte) {
		if manyPieces {
			lines = bytes.Repeat(lines, usualSize/max(len(lines), 1))
		}
		var body bytes.Buffer
		writer.Reset(&body)
		compress(writer, slices.Concat(lines, last), 1000+int(at))
		for _, body := range [][]byte{body.Bytes(), splice(body.Bytes(), at, remove, patch)} {
			got, _, err := cut(t, &cutter, body)
			if errors.Is(err, ErrUnsuited) {
				continue
			}
			if want, wantErr := recordsIn(body); err != nil || wantErr != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %.200q, %v; want %.200q, %v", got, err, want, wantErr)
			}
		}
	})
}

func recordsIn(body []byte) (all []byte, err error) {
	inflated, err := records.Decompress(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer inflated.Close()
	var chunk records.Chunk
	for reader := records.NewReader(inflated, records.Config{}); ; all = append(all, chunk.Data...) {
		if err := reader.Next(&chunk); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// A piece that was changed gives its records, or none.
func FuzzPiece(f *testing.F) {
	f.Add(uint16(0), uint8(1), []byte{200})
	f.Add(uint16(9), uint8(4), []byte{0xff, 0xff, 0xff, 0xff})
	var cutter Cutter
	var chunk records.Chunk
	if err := cutter.Reset(bytes.NewReader(gzipped("{\"a\":1}\n{\"a\":2}"))); err != nil {
		f.Fatal(err)
	}
	piece, err := cutter.Next(&chunk)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, at uint16, remove uint8, patch []byte) {
		if got, intact := AppendRecords(nil, splice(piece, at, remove, patch), len(chunk.Data)); intact && !bytes.Equal(got, chunk.Data) {
			t.Fatalf("got %q", got)
		}
	})
}
