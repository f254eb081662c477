//go:build !purego

package capnp

import "golang.org/x/sys/cpu"

func nearTexts(pointers []byte, room int) (others uint64, total int) {
	if len(pointers) < 4*wordSize || !cpu.X86.HasAVX2 {
		return nearTextsPortable(pointers, room)
	}
	return nearTextsAVX2(pointers, room)
}

//go:noescape
func nearTextsAVX2(pointers []byte, room int) (others uint64, total int)

// Prefetch starts bringing bytes into the cache. A message is read in jumps, which the processor cannot foresee.
//
//go:noescape
func Prefetch(bytes []byte)
