// Package gzipcut cuts a gzip body of JSON lines into pieces that can each be inflated alone,
// which lets the log keep a body as it was sent instead of compressing it again.
//
// A piece is whole deflate blocks, and the history that they refer to. Its records begin in that
// history, where the last piece's end. docs/log-format.md gives the layout.
package gzipcut

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/minio/minlz"
)

const (
	// window is how far back a deflate block may refer.
	window = 32 << 10
	// maxLine bounds a record, and so a piece's history.
	maxLine = 256 << 10
	// maxSize bounds a piece, both as sent and inflated.
	maxSize = 3 << 20
)

type pieceHeader struct {
	SkipBits uint8  // of the first byte of the blocks
	Carried  uint32 // bytes at the end of the history that belong to the first record
	History  uint32 // its size, as stored
	Inflated uint32 // the size of the blocks' content
	// The gzip member's running checksum on either side of the blocks.
	SumBefore, SumAfter uint32
}

func (h pieceHeader) appendPiece(dst, history, blocks []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, binary.Size(h))...)
	// Neither call can fail: the history is far below MinLZ's block size, and the header has its room.
	withHistory, _ := minlz.AppendEncoded(dst, history, minlz.LevelSuperFast)
	h.History = uint32(len(withHistory) - len(dst))
	_, _ = binary.Encode(withHistory[start:], binary.LittleEndian, h)
	return append(withHistory, blocks...)
}

// AppendRecords adds the size bytes of a piece's records to dst, if the piece is intact.
func AppendRecords(dst, piece []byte, size int) (_ []byte, intact bool) {
	var h pieceHeader
	n, err := binary.Decode(piece, binary.LittleEndian, &h)
	if err != nil || int(h.History) > len(piece)-n || h.Inflated > maxSize {
		return dst, false
	}
	stored, blocks := piece[n:][:h.History], piece[n:][h.History:]
	history, err := minlz.Decode(nil, stored)
	if err != nil || int(h.Carried) > len(history) {
		return dst, false
	}
	text := slices.Grow(dst, int(h.Carried+h.Inflated)+1)
	text = append(text, history[len(history)-int(h.Carried):]...)
	content := text[len(text):][:h.Inflated]
	from := flate.InflateCheckpoint{BitOffset: h.SkipBits, Window: history[max(len(history)-window, 0):]}
	inflater := flate.NewReaderOpts(bufio.NewReader(bytes.NewReader(blocks)), flate.WithResumeFrom(from))
	if _, err := io.ReadFull(inflater, content); err != nil || crc32.Update(h.SumBefore, crc32.IEEETable, content) != h.SumAfter {
		return dst, false
	}
	// The body's last record may have come without a newline.
	if text = append(text[:len(text)+len(content)], '\n'); size > len(text)-len(dst) {
		return dst, false
	}
	return text[:len(dst)+size], true
}
