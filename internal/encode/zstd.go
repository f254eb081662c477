package encode

import (
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// These fail only on a bad option. Each keeps its window for good, once for every processor.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20),
			zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil)
		return d
	})
)

// CompressZstd is a Compressor whose blocks are zstd frames, which join into one file as they are.
func CompressZstd(dst, src []byte) Block {
	return Block{Data: zstdEncoder().EncodeAll(src, dst[:0]), CRC: crc32.ChecksumIEEE(src), Size: len(src)}
}

// InflateZstd appends the uncompressed bytes of a block from CompressZstd to dst.
func (b Block) InflateZstd(dst []byte) ([]byte, error) {
	return zstdDecoder().DecodeAll(b.Data, slices.Grow(dst, b.Size))
}
