package encode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// A Block is one piece of a file, compressed on its own so that pieces can be made in parallel.
type Block struct {
	Data []byte
	CRC  uint32 // of the uncompressed bytes
	Size int    // uncompressed
}

// A Compressor makes a block of src, the same way every time, in the memory of dst, which may be nil.
type Compressor func(dst, src []byte) Block

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on a bad level
	return w
}}

// Compress is the Compressor for gzip. Its blocks are byte-aligned deflate blocks, none of them final.
// They join into a single member, because some receivers stop reading after the first.
func Compress(dst, src []byte) Block {
	out := bytes.NewBuffer(dst[:0])
	w := deflaters.Get().(*flate.Writer)
	w.Reset(out)
	// Writes to a bytes.Buffer cannot fail.
	_, _ = w.Write(src)
	_ = w.Flush()
	block := Block{Data: out.Bytes(), CRC: crc32.ChecksumIEEE(src), Size: len(src)}
	*out = bytes.Buffer{} // the pooled writer must not keep the block alive
	deflaters.Put(w)
	return block
}

// Inflate appends the uncompressed bytes of a block from Compress to dst.
func (b Block) Inflate(dst []byte) ([]byte, error) {
	start := len(dst)
	dst = slices.Grow(dst, b.Size)[:start+b.Size]
	if _, err := io.ReadFull(flate.NewReader(bytes.NewReader(b.Data)), dst[start:]); err != nil {
		return nil, fmt.Errorf("inflate block: %w", err)
	}
	if crc32.ChecksumIEEE(dst[start:]) != b.CRC {
		return nil, errors.New("inflate block: wrong checksum")
	}
	return dst, nil
}

// Gzip returns the pieces of the one gzip member that holds the blocks, without copying them.
func Gzip(blocks []Block) [][]byte {
	var member GzipMember
	pieces := append(make([][]byte, 0, len(blocks)+2), member.Header())
	for _, b := range blocks {
		pieces = append(pieces, member.Add(b))
	}
	return append(pieces, member.Trailer())
}

// A GzipMember frames blocks as they come: Header, then Add for each, then Trailer.
type GzipMember struct {
	crc, size uint32
}

// Header has no name and no time, so equal content gives equal bytes.
func (*GzipMember) Header() []byte {
	return []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
}

// Add accounts for the next block and returns its bytes.
func (m *GzipMember) Add(b Block) []byte {
	m.crc = shiftCRC(m.crc, b.Size) ^ b.CRC
	m.size += uint32(b.Size)
	return b.Data
}

// Trailer is an empty final deflate block, the checksum and the size.
func (m *GzipMember) Trailer() []byte {
	trailer := binary.LittleEndian.AppendUint32([]byte{3, 0}, m.crc)
	return binary.LittleEndian.AppendUint32(trailer, m.size)
}

// shiftCRC multiplies crc by x^(8n), which is its share in the checksum of the
// same bytes followed by n more.
func shiftCRC(crc uint32, n int) uint32 {
	for power := uint32(1) << (31 - 8); n > 0; n >>= 1 {
		if n&1 != 0 {
			crc = multiplyCRC(crc, power)
		}
		power = multiplyCRC(power, power)
	}
	return crc
}

// multiplyCRC multiplies modulo the CRC-32 polynomial. The top bit is x^0.
func multiplyCRC(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
