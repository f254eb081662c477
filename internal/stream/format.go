package stream

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/minio/minlz"

	"github.com/deliver-logs/deliver/internal/gzipcut"
)

const (
	formatVersion = 1
	// frameMagic opens every frame, which lets a reader find the next one after damage.
	frameMagic = "\x01dlf"

	// MaxZoneLength is the longest zone, in bytes.
	MaxZoneLength = 64

	fixedHeaderSize = 76
	maxHeaderSize   = fixedHeaderSize + MaxZoneLength

	// minCompressed is the size below which a body seldom shrinks.
	minCompressed = 512
)

const (
	flagLast = 1 << iota // ends its request
	flagOversize
	flagMore
	flagCheckpoint
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// totals counts records and their uncompressed bytes.
type totals struct{ records, bytes int64 }

// header is a frame's header. docs/log-format.md gives its layout.
type header struct {
	offset  int64
	arrival int64 // Unix nanoseconds
	// The running totals before this frame, of the log and of the frame's zone.
	logBefore, zoneBefore totals
	zone                  string
	count, size, stored   uint32
	bodySum               uint32
	flags                 uint8
	encoding              Encoding
	codec                 Codec
}

func (h *header) length() int         { return fixedHeaderSize + len(h.zone) }
func (h *header) end() int64          { return h.offset + int64(h.length()) + int64(h.stored) }
func (h *header) has(flag uint8) bool { return h.flags&flag != 0 }

// before returns the running totals of a view that contains the frame.
func (h *header) before(zone string) totals {
	if zone == "" {
		return h.logBefore
	}
	return h.zoneBefore
}

// after returns the state of a view that ends with the frame.
func (h *header) after(zone string) tally {
	t := h.before(zone)
	return tally{totals{t.records + int64(h.count), t.bytes + int64(h.size)}, h.end()}
}

func (h *header) frame(zone string) Frame {
	return Frame{
		Start:    h.before(zone).at(h.offset),
		Next:     h.after(zone).at(h.end()),
		Zone:     h.zone,
		Arrival:  time.Unix(0, h.arrival),
		Count:    int(h.count),
		Size:     int(h.size),
		Version:  formatVersion,
		Encoding: h.encoding,
		Codec:    h.codec,
		Oversize: h.has(flagOversize),
		More:     h.has(flagMore),
	}
}

func (t totals) at(offset int64) Position {
	return Position{Offset: offset, Records: t.records, Bytes: t.bytes}
}

// put writes the header over the start of b. Its checksum starts from seed,
// which is particular to the log, so a record's bytes cannot pass for a header.
func (h *header) put(b []byte, seed uint32) {
	copy(b, frameMagic)
	b[8], b[9], b[10], b[11] = h.flags, byte(h.encoding), byte(h.codec), byte(len(h.zone))
	le.PutUint32(b[12:], h.count)
	le.PutUint32(b[16:], h.size)
	le.PutUint32(b[20:], h.stored)
	le.PutUint32(b[24:], h.bodySum)
	appendInts(b[:28], h.offset, h.arrival, h.logBefore.records, h.logBefore.bytes, h.zoneBefore.records, h.zoneBefore.bytes)
	copy(b[fixedHeaderSize:], h.zone)
	le.PutUint32(b[4:], crc32.Update(seed, castagnoli, b[8:h.length()]))
}

// parse reports whether b begins with an intact header written at offset.
func (h *header) parse(b []byte, offset int64, seed uint32) bool {
	if len(b) < fixedHeaderSize || string(b[:4]) != frameMagic || intAt(b, 28) != offset {
		return false
	}
	length := fixedHeaderSize + int(b[11])
	if len(b) < length || le.Uint32(b[4:]) != crc32.Update(seed, castagnoli, b[8:length]) {
		return false
	}
	h.flags, h.encoding, h.codec = b[8], Encoding(b[9]), Codec(b[10])
	h.count, h.size, h.stored, h.bodySum = le.Uint32(b[12:]), le.Uint32(b[16:]), le.Uint32(b[20:]), le.Uint32(b[24:])
	h.offset, h.arrival = offset, intAt(b, 36)
	h.logBefore = totals{intAt(b, 44), intAt(b, 52)}
	h.zoneBefore = totals{intAt(b, 60), intAt(b, 68)}
	if zone := b[fixedHeaderSize:length]; h.zone != string(zone) {
		h.zone = string(zone)
	}
	return true
}

// appendFrame adds room for h and then data as its body, and describes the body in h.
func (h *header) appendFrame(dst, data []byte) []byte {
	start := len(dst) + h.length()
	dst = slices.Grow(dst, h.length()+max(len(data), minlz.MaxEncodedLen(len(data))))[:start]
	h.codec = Uncompressed
	if len(data) >= minCompressed {
		// This refuses only what is over its block size, which takes a record of several MiB.
		if compressed, err := minlz.AppendEncoded(dst, data, minlz.LevelSuperFastSIMD); err == nil {
			h.codec, dst = MinLZ, compressed
		}
	}
	if h.codec == Uncompressed {
		dst = append(dst, data...)
	}
	h.describe(dst[start:], len(data))
	return dst
}

func (h *header) describe(body []byte, size int) {
	h.size, h.stored, h.bodySum = uint32(size), uint32(len(body)), crc32.Checksum(body, castagnoli)
}

// appendData adds the frame's uncompressed body to dst, if it is intact.
func (h *header) appendData(dst, body []byte) ([]byte, bool) {
	if crc32.Checksum(body, castagnoli) != h.bodySum {
		return dst, false
	}
	switch h.codec {
	case Uncompressed:
		return append(dst, body...), true
	case MinLZ:
		if data, err := minlz.AppendDecoded(dst, body); err == nil && len(data) == len(dst)+int(h.size) {
			return data, true
		}
	case Deflate:
		if data, found := inflated().appendData(dst, inflated().key(h, body)); found {
			return data, true
		}
		return gzipcut.AppendRecords(dst, body, int(h.size))
	}
	return dst, false
}

// tally is how far a view of the log, one zone or all of it, has come.
type tally struct {
	totals
	end int64 // the offset after the view's last frame
}

// A checkpoint is the tally of every view. It opens each segment, so the
// totals outlive the frames they count.
type checkpoint map[string]tally

func (c checkpoint) marshal() []byte {
	var b []byte
	for zone, t := range c {
		b = append(append(b, byte(len(zone))), zone...)
		b = appendInts(b, t.records, t.bytes, t.end)
	}
	return b
}

// parseCheckpoint reads a body that has passed its checksum.
func parseCheckpoint(b []byte) checkpoint {
	c := checkpoint{}
	for len(b) > 0 {
		n := 1 + int(b[0])
		c[string(b[1:n])] = tally{totals{intAt(b, n), intAt(b, n+8)}, intAt(b, n+16)}
		b = b[n+24:]
	}
	return c
}

// A mark says how much of the log is known to have been synced. It tells a
// torn write, which lies after it, from damage, which lies before.
type mark struct {
	head    int64
	totals  totals
	clock   int64 // no later frame arrives before this
	deleted int64 // retention has deleted everything before this offset
}

const (
	markMagic = "\x01dlm"
	markSize  = 48
)

func (m mark) marshal(seed uint32) []byte {
	b := make([]byte, 8, markSize)
	copy(b, markMagic)
	b = appendInts(b, m.head, m.totals.records, m.totals.bytes, m.clock, m.deleted)
	le.PutUint32(b[4:], crc32.Update(seed, castagnoli, b[8:]))
	return b
}

func parseMark(b []byte, seed uint32) (mark, bool) {
	if len(b) != markSize || string(b[:4]) != markMagic || le.Uint32(b[4:]) != crc32.Update(seed, castagnoli, b[8:]) {
		return mark{}, false
	}
	return mark{intAt(b, 8), totals{intAt(b, 16), intAt(b, 24)}, intAt(b, 32), intAt(b, 40)}, true
}

func intAt(b []byte, i int) int64 { return int64(le.Uint64(b[i:])) }

func appendInts(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = le.AppendUint64(b, uint64(v))
	}
	return b
}
