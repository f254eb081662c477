package stream

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/deliver-logs/deliver/internal/records"
)

func splice(content []byte, at uint16, cut uint8, patch []byte) []byte {
	from := int(at) % (len(content) + 1)
	return slices.Concat(content[:from], patch, content[min(from+int(cut), len(content)):])
}

// A message gives back its records. One that was changed gives the same, or none.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"a":1}`), uint8(1), "", uint16(12), uint8(1), []byte{2})
	f.Add([]byte(line("a")), uint8(40), "zone", uint16(100), uint8(0), []byte(frameMagic))
	f.Fuzz(func(t *testing.T, record []byte, count uint8, zone string, at uint16, cut uint8, patch []byte) {
		chunk := records.Chunk{Data: bytes.Repeat(append(record[:len(record):len(record)], '\n'), int(count))}
		chunk.Count = bytes.Count(chunk.Data, []byte("\n"))
		var b Batch
		if b.Begin(nil, zone) != nil || len(chunk.Data) > BatchMemory || b.Add(&chunk) != nil {
			return
		}
		for message, err := range b.Messages() {
			if err != nil {
				t.Fatal(err)
			}
			for _, candidate := range [][]byte{message, splice(message, at, cut, patch)} {
				frame, described := DescribeMessage(candidate)
				data, intact := AppendMessage(nil, candidate)
				isSame := described && intact && bytes.Equal(data, chunk.Data) && frame.Count == chunk.Count && frame.Size == len(data) && frame.Zone == zone
				if !isSame && (bytes.Equal(candidate, message) || described && intact && !bytes.Contains(candidate, message)) {
					t.Fatalf("%q is read as %+v, %q", candidate, frame, data)
				}
			}
		}
	})
}

// Whatever happens to one of its files, a log opens, gives only records that it was given,
// in their order, counts the others as lost, and goes on.
func FuzzDamage(f *testing.F) {
	f.Add(uint8(0), uint16(500), uint8(3), []byte("abc"), false)
	f.Add(uint8(2), uint16(0), uint8(200), []byte(frameMagic), true)
	f.Add(uint8(3), uint16(8), uint8(1), []byte{1}, true)
	f.Fuzz(func(t *testing.T, file uint8, at uint16, cut uint8, patch []byte, killed bool) {
		c := newDamageCase(t)
		if killed {
			c.kill()
		} else {
			c.must(c.folder.Close())
		}
		paths := []string{c.segments[0].path, c.segments[1].path, c.segments[2].path, filepath.Join(c.log.dir, markName)}
		c.change(paths[int(file)%len(paths)], func(content []byte) []byte { return splice(content, at, cut, patch) })
		c.open()
		later := c.send("a", 1)
		sent := slices.Concat(append(c.requests, later)...)
		got := c.read(Position{}, "")
		unread := slices.DeleteFunc(slices.Clone(sent), func(line string) bool { return slices.Contains(got.lines, line) })
		if kept := slices.DeleteFunc(sent, func(line string) bool { return slices.Contains(unread, line) }); !slices.Equal(got.lines, kept) {
			t.Fatalf("read %q", got.lines)
		}
		if got.gone[Damage] != int64(len(unread)) || slices.Contains(unread, later[0]) {
			t.Fatalf("%d records are missing, and these are counted: %v", len(unread), got.gone)
		}
	})
}
