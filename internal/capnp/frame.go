package capnp

import "errors"

const (
	wordSize = 8
	// MaxSegments is the reference implementation's limit.
	MaxSegments = 512
)

// ErrFraming is the error for a stream in which the next message cannot be found.
var ErrFraming = errors.New("the Cap'n Proto input has a corrupt segment table, or over 512 segments in a message")

// Opens reports whether a stream that starts with head is of messages, and whether head is enough to tell.
// A message opens with a small count and the size of a segment that is not empty. Text has no such bytes.
func Opens(head []byte) (opens, decided bool) {
	var first [wordSize]byte
	n := copy(first[:], head)
	if le.Uint32(first[:]) >= MaxSegments {
		return false, true
	}
	return n == wordSize && le.Uint32(first[4:]) > 0, n == wordSize
}

// Size returns the length of the message that data starts with. If data ends inside the segment
// table, it returns some length past the end of data.
func Size(data []byte) (int64, error) {
	if len(data) < wordSize {
		return wordSize, nil
	}
	// An empty first segment has no room for the root, and would make a record of every eight zeros.
	if opens, _ := Opens(data); !opens {
		return 0, ErrFraming
	}
	segments := int(le.Uint32(data)) + 1
	size := int64(tableSize(segments))
	if size > int64(len(data)) {
		return size, nil
	}
	for i := range segments {
		size += wordSize * int64(le.Uint32(data[4+4*i:]))
	}
	return size, nil
}

func tableSize(segments int) int { return (segments/2 + 1) * wordSize }

// IsWhole reports whether a message is as long as its segment table says.
func IsWhole(message []byte) bool {
	size, err := Size(message)
	return err == nil && size == int64(len(message))
}
