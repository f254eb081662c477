package capnp

// A text's pointer, if it leads to its own segment, has these bits.
const kindAndSize, nearText = 7<<32 | 3, uint64(Bytes)<<32 | listPointer

// nearTextsPortable passes over the usual pointers: null, or to a text that ends within room bytes of the
// first pointer's end. It returns a bit for each of the others among up to 64, and the size of the texts.
func nearTextsPortable(pointers []byte, room int) (others uint64, total int) {
	for i := range len(pointers) / wordSize {
		pointer := le.Uint64(pointers[wordSize*i:])
		// Read without its sign, an offset that leads back is too large.
		size := int(pointer >> 35)
		if pointer&kindAndSize == nearText && 2*int(uint32(pointer)-listPointer)+size <= room-wordSize*i {
			total += size
		} else if pointer != 0 {
			others |= 1 << i
		}
	}
	return others, total
}
