package records

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeGzip(text string, finish func(*gzip.Writer) error) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Name = "logs.ndjson"
	must(io.WriteString(w, text))
	must(0, finish(w))
	return out.Bytes()
}

func gzipped(text string) []byte     { return writeGzip(text, (*gzip.Writer).Close) }
func flushedGzip(text string) []byte { return writeGzip(text, (*gzip.Writer).Flush) }

func zstded(text string) []byte { return must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil) }

func inflate(in io.Reader) (string, error) {
	r, err := Decompress(in)
	if err != nil {
		return "", err
	}
	out, err := io.ReadAll(r)
	return string(out), errors.Join(err, r.Close())
}

func TestPlainInputPassesThrough(t *testing.T) {
	for _, in := range []string{"", "[", "[]", "{}\n", "(plain)", "P*Mx", "\x1fplain"} {
		if got, err := inflate(iotest.OneByteReader(strings.NewReader(in))); got != in || err != nil {
			t.Errorf("%q: got %q, %v", in, got, err)
		}
	}
}

func TestCompressedInputIsWholeOrAnError(t *testing.T) {
	const first, second = "{\"a\":1}\n", "{\"b\":2}\n"
	skippable := []byte("\x5e\x2a\x4d\x18\x02\x00\x00\x00xx")
	for name, parts := range map[string][][]byte{
		"gzip":      {gzipped(first), gzipped(""), gzipped(second)},
		"zstd":      {zstded(first), skippable, zstded(second)},
		"skippable": {skippable, zstded(first), zstded(second)},
	} {
		t.Run(name, func(t *testing.T) {
			whole := slices.Concat(parts...)
			if got, err := inflate(iotest.OneByteReader(bytes.NewReader(whole))); got != first+second || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
			for cut := 2; cut < len(whole); cut++ {
				betweenParts := cut == len(parts[0]) || cut == len(parts[0])+len(parts[1])
				if _, err := inflate(bytes.NewReader(whole[:cut])); (err == nil) != betweenParts || errors.Is(err, io.EOF) {
					t.Errorf("cut at %d: %v", cut, err)
				}
				if _, err := inflate(io.MultiReader(bytes.NewReader(whole[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
					t.Errorf("a connection lost at %d looked like the end", cut)
				}
			}
			for _, garbage := range []string{"\n", "\x00\x00", first + second} {
				if _, err := inflate(bytes.NewReader(slices.Concat(whole, []byte(garbage)))); err == nil {
					t.Errorf("trailing %q was accepted", garbage)
				}
			}
			whole[len(whole)-6] ^= 1
			if _, err := inflate(bytes.NewReader(whole)); err == nil {
				t.Error("a flipped bit was accepted")
			}
		})
	}
}

func TestZstdWindowIsBounded(t *testing.T) {
	const magic, emptyLastBlock = "\x28\xb5\x2f\xfd", "\x01\x00\x00"
	for name, header := range map[string]string{
		"a window of 1 GiB":         "\x00\xa0",
		"a single segment of 1 GiB": "\xa0\x00\x00\x00\x40",
	} {
		if _, err := inflate(strings.NewReader(magic + header + emptyLastBlock)); err == nil || !strings.Contains(err.Error(), "window over 32 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestClosedDecompressorIsNotSharedWithTheNextUser(t *testing.T) {
	r := must(Decompress(bytes.NewReader(gzipped("{}"))))
	must(0, errors.Join(r.Close(), r.Close()))
	if n, err := r.Read(make([]byte, 1)); n != 0 || err == nil {
		t.Errorf("read %d bytes after Close, %v", n, err)
	}
}
