package encode

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestBlocksJoinIntoOneGzipMember(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var want []byte
	var blocks []Block
	for _, size := range []int{0, 1, 70_000, 0, 300_001, 17} {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte('a' + random.IntN(4))
		}
		block := Compress(nil, data)
		if back, err := block.Inflate(nil); err != nil || !bytes.Equal(back, data) {
			t.Fatalf("a block of %d bytes did not inflate: %v", size, err)
		}
		if !bytes.Equal(Compress(nil, data).Data, block.Data) {
			t.Fatalf("a block of %d bytes compressed in two ways", size)
		}
		want, blocks = append(want, data...), append(blocks, block)
	}
	reader, err := gzip.NewReader(bytes.NewReader(bytes.Join(Gzip(blocks), nil)))
	if err != nil {
		t.Fatal(err)
	}
	reader.Multistream(false)
	if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d of %d bytes: %v", len(got), len(want), err)
	}
}

func TestTimeFormats(t *testing.T) {
	instants := []int64{1779375600_050_000_000, 1779375601e9, -1}
	for format, want := range map[TimeFormat]string{
		TimeAuto:         `"2026-05-21T15:00:00.05Z" "2026-05-21T15:00:01Z" "1969-12-31T23:59:59.999999999Z" `,
		TimeUnixNano:     `1779375600050000000 1779375601000000000 -1 `,
		TimeUnix:         `1779375600 1779375601 -1 `,
		TimeRFC3339:      `"2026-05-21T15:00:00Z" "2026-05-21T15:00:01Z" "1969-12-31T23:59:59Z" `,
		TimeRFC3339Milli: `"2026-05-21T15:00:00.050Z" "2026-05-21T15:00:01.000Z" "1969-12-31T23:59:59.999Z" `,
		TimeRFC3339Nano:  `"2026-05-21T15:00:00.050000000Z" "2026-05-21T15:00:01.000000000Z" "1969-12-31T23:59:59.999999999Z" `,
	} {
		printer := timePrinter{format: format}
		var got []byte
		for _, instant := range instants {
			got = append(printer.append(got, instant), ' ')
		}
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloats(t *testing.T) {
	for f, want := range map[float64]string{
		0: "0", 200: "200", -3: "-3", 0.1: "0.1", 1e20: "100000000000000000000", 1e21: "1e+21", math.NaN(): "null", math.Inf(-1): "null",
	} {
		if got := string(appendFloat(nil, f, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		want := math.Ldexp(random.NormFloat64(), random.IntN(200)-100)
		if got, err := strconv.ParseFloat(string(appendFloat(nil, want, 64)), 64); err != nil || got != want {
			t.Fatalf("%v read back as %v, %v", want, got, err)
		}
	}
}
