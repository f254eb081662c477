package destination

import (
	"bytes"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/minio/minlz"

	"github.com/deliver-logs/deliver/internal/encode"
)

// An Encoding is the form in which rows wait for a destination.
type Encoding uint8

const (
	// Gzip blocks join into one gzip member.
	Gzip Encoding = iota
	// Plain blocks are for a service that frames or checks each row, and compresses the result.
	Plain
	// Zstd blocks are frames, which join into one file.
	Zstd
	// Parquet blocks hold cells (encode.Cells), lightly compressed. The body is Batch.File.
	Parquet
)

// A Block is a run of whole rows, each ending in '\n' unless the batch has a File.
// Size and CRC are always those of the text.
type Block struct {
	encode.Block
	Encoding Encoding
	Rows     int
	// Times has each row's event time in Unix nanoseconds, or 0 for a row with none. It may be nil.
	Times []int64
}

var (
	compressors = [...]encode.Compressor{Gzip: encode.Compress, Zstd: encode.CompressZstd, Parquet: compressCells}
	// plainMemory has released buffers, by the power of two that is their size. Plain rows are so
	// many bytes that fresh pages for them would cost half as much as compressing them.
	plainMemory [bits.UintSize]sync.Pool
	scratches   = sync.Pool{New: func() any { return new([]byte) }}
)

// NewBlock encodes text, the same way every time. The block has memory of its own, and if it is
// compressed no more than it needs, as it may wait long for a destination.
func NewBlock(encoding Encoding, text []byte, rows int) Block {
	b := Block{Encoding: encoding, Rows: rows}
	if encoding == Plain {
		b.Block = encode.Block{Data: append(plainBuffer(len(text)), text...), CRC: crc32.ChecksumIEEE(text), Size: len(text)}
		return b
	}
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	b.Block = compressors[encoding](*scratch, text)
	*scratch, b.Data = b.Data, bytes.Clone(b.Data)
	return b
}

func plainBuffer(size int) []byte {
	class := bits.Len(uint(size))
	if spare, ok := plainMemory[class].Get().(*[]byte); ok {
		return (*spare)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// compressCells leaves cells as they are if they do not shrink, or are too many for one MinLZ block.
func compressCells(dst, cells []byte) encode.Block {
	data, err := minlz.AppendEncoded(dst[:0], cells, minlz.LevelSuperFastSIMD)
	if err != nil || len(data) >= len(cells) {
		data = append(dst[:0], cells...)
	}
	return encode.Block{Data: data, CRC: crc32.ChecksumIEEE(cells), Size: len(cells)}
}

// Release lets a Plain block's memory be used again; no copy of the block may be read afterwards.
// A transport never has that memory, only a compressed copy.
func (b *Block) Release() {
	if data := b.Data; b.Encoding == Plain && data != nil {
		plainMemory[bits.Len(uint(len(data)))].Put(&data)
		b.Data = nil
	}
}

// Memory is the number of bytes that the block keeps.
func (b Block) Memory() int {
	if b.Encoding == Plain {
		return cap(b.Data) + 8*len(b.Times)
	}
	return len(b.Data) + 8*len(b.Times)
}

// Text returns the rows, which the caller must not change.
func (b Block) Text() ([]byte, error) { return b.TextInto(nil) }

// TextInto is Text with memory that it may use.
func (b Block) TextInto(buffer []byte) ([]byte, error) {
	switch b.Encoding {
	case Gzip:
		return b.Inflate(buffer[:0])
	case Plain:
		return b.Data, nil
	case Zstd:
		return b.InflateZstd(buffer[:0])
	default:
		if len(b.Data) == b.Size {
			return append(buffer[:0], b.Data...), nil
		}
		return minlz.AppendDecoded(buffer[:0], b.Data)
	}
}
