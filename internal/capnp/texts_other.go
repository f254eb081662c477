//go:build !amd64 || purego

package capnp

func nearTexts(pointers []byte, room int) (others uint64, total int) {
	return nearTextsPortable(pointers, room)
}

// Prefetch does nothing here.
func Prefetch([]byte) {}
