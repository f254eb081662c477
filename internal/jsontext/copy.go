package jsontext

import (
	"bytes"
	"unsafe"
)

// The compiler turns any copy longer than a piece into a call.
type piece = [16]byte

// AppendShort is append(dst, src...) for values that are mostly short. It may
// overwrite the spare capacity of dst with bytes from the spare capacity of src.
func AppendShort(dst, src []byte) []byte {
	if n := len(dst); len(src) <= 32 && cap(src) >= 32 && cap(dst)-n >= 32 {
		to, from := (*[32]byte)(dst[n:n+32]), (*[32]byte)(src[:32])
		*(*piece)(to[:]), *(*piece)(to[16:]) = piece(from[:]), piece(from[16:])
		return dst[:n+len(src)]
	}
	return append(dst, src...)
}

// CopyPadded copies size bytes, and up to 32 more. Both sides must have Padding after them.
func CopyPadded(to, from unsafe.Pointer, size int) {
	for i := 0; ; i += 32 {
		dst, src := (*[2]piece)(unsafe.Add(to, i)), (*[2]piece)(unsafe.Add(from, i))
		dst[0] = src[0]
		dst[1] = src[1]
		if size <= i+32 {
			return
		}
	}
}

// IsASCII reports whether text, which must have Padding after it, has no byte over 127.
func IsASCII(text []byte) bool {
	const highs = 0x8080808080808080
	base, i, all := unsafe.Pointer(unsafe.SliceData(text)), 0, uint64(0)
	for ; i+32 < len(text); i += 32 {
		words := (*[4]uint64)(unsafe.Add(base, i))
		all |= words[0] | words[1] | words[2] | words[3]
	}
	words, keep := (*[4]uint64)(unsafe.Add(base, i)), (*[4]uint64)(unsafe.Pointer(&firstBytes[32-(len(text)-i)]))
	return (all|words[0]&keep[0]|words[1]&keep[1]|words[2]&keep[2]|words[3]&keep[3])&highs == 0
}

// From index 32-n on, firstBytes is a mask for the first n of 32 bytes.
var firstBytes = [64]byte(append(bytes.Repeat([]byte{0xff}, 32), make([]byte, 32)...))

// Grow is slices.Grow for buffers that are filled again and again. It at least doubles them and leaves the new
// room untouched, since the first touch of a page costs more than filling it.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*cap(s))), s...)
}
