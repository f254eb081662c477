package records

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestLoneAgreesWithAReader(t *testing.T) {
	pieces := []string{"{", "{", "}", "}", `"a":`, `"`, "1", ",", " ", "\n", "\r", "[", "]", "\xef\xbb\xbf"}
	random, lone := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		input := []byte("{")
		for range random.IntN(7) {
			input = append(input, pieces[random.IntN(len(pieces))]...)
		}
		record, ok := Lone(input)
		if !ok {
			continue
		}
		lone++
		var c Chunk
		if err := NewReader(bytes.NewReader(input), Config{}).Next(&c); err != nil || c.Count != 1 || string(c.Data) != string(record)+"\n" {
			t.Fatalf("a Reader makes %q of %q: %v", c.Data, input, err)
		}
	}
	if lone < 1000 {
		t.Errorf("only %d inputs were one record", lone)
	}
}
