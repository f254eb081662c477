package capnp

import (
	"math/rand/v2"
	"testing"
)

func TestNearTextsAgreesWithThePortableOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var pointers []byte
		for range random.IntN(65) {
			text := nearText | random.Uint64N(40)<<2 | random.Uint64N(40)<<35
			pointers = le.AppendUint64(pointers, []uint64{0, text, text, text ^ 1<<random.IntN(64), random.Uint64()}[random.IntN(5)])
		}
		room := random.IntN(700)
		wantOthers, wantTotal := nearTextsPortable(pointers, room)
		if others, total := nearTexts(pointers, room); others != wantOthers || total != wantTotal {
			t.Fatalf("%x in %d: got %b and %d, want %b and %d", pointers, room, others, total, wantOthers, wantTotal)
		}
	}
}
