package records_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/deliver-logs/deliver/internal/records"
)

// Compressed input that was changed is read as the format's own reader reads it, and is an error if it is one there.
func FuzzDecompress(f *testing.F) {
	f.Add([]byte("{}\n"), []byte(`{"a":1}`), uint16(30), uint8(1), []byte{0})
	f.Add([]byte{}, []byte("a"), uint16(12), uint8(255), []byte{})
	zstdWriter, _ := zstd.NewWriter(nil, zstd.WithZeroFrames(true))
	zstdReader, _ := zstd.NewReader(nil, zstd.WithDecoderMaxWindow(32<<20), zstd.WithDecoderMaxMemory(1<<27))
	gzipWriter := gzip.NewWriter(nil)
	formats := []struct {
		compress func(dst, text []byte) []byte
		inflate  func([]byte) ([]byte, error)
	}{
		{
			func(dst, text []byte) []byte { return zstdWriter.EncodeAll(text, dst) },
			func(input []byte) ([]byte, error) { return zstdReader.DecodeAll(input, nil) },
		},
		{
			func(dst, text []byte) []byte {
				out := bytes.NewBuffer(dst)
				gzipWriter.Reset(out)
				_, _ = gzipWriter.Write(text) // to memory
				_ = gzipWriter.Close()
				return out.Bytes()
			},
			func(input []byte) ([]byte, error) { return readAll(gzip.NewReader(bytes.NewReader(input))) },
		},
	}
	f.Fuzz(func(t *testing.T, first, second []byte, at uint16, cut uint8, patch []byte) {
		for _, format := range formats {
			whole := format.compress(format.compress(nil, first), second)
			if got, err := readAll(records.Decompress(bytes.NewReader(whole))); err != nil || !bytes.Equal(got, slices.Concat(first, second)) {
				t.Fatalf("%q is read as %q, %v", whole, got, err)
			}
			from := max(4, int(at)%(len(whole)+1)) // the first bytes tell the format
			changed := slices.Concat(whole[:from], patch, whole[min(from+int(cut), len(whole)):])
			got, err := readAll(records.Decompress(bytes.NewReader(changed)))
			if want, wantErr := format.inflate(changed); err == nil && (wantErr != nil || !bytes.Equal(got, want)) {
				t.Fatalf("%q is read as %q; want %q, %v", changed, got, want, wantErr)
			}
		}
	})
}

func readAll(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
