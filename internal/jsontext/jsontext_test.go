package jsontext

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
)

func TestMarksAgreeWithTheirDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var marks []byte
	for size := 400; size >= 0; size-- {
		text := bytes.Repeat([]byte("x"), size)
		for range size / (1 + size%40) {
			text[random.IntN(size)] = byte(random.Uint32())
		}
		special := func(c byte) bool { return c < ' ' || c >= 0x80 || c == '"' || c == '\\' }
		marks = Mark(marks, text)
		for i := range size + 64 {
			if got, want := marks[i/8]>>(i%8)&1 == 1, i < size && special(text[i]); got != want {
				t.Fatalf("byte %d of %d: marked %t, want %t", i, size, got, want)
			}
		}
		portable := make([]byte, size/64*8)
		if markPortable(portable, text[:size&^63]); !bytes.HasPrefix(marks, portable) {
			t.Fatalf("the portable marks differ for %q", text)
		}
		for range 20 {
			from := random.IntN(size + 1)
			to := from + random.IntN(size-from+1)
			want := false
			for _, c := range text[from:to] {
				want = want || special(c)
			}
			if AnyMarked(marks, from, to) != want {
				t.Fatalf("AnyMarked(%q) is not %t", text[from:to], want)
			}
		}
	}
}

func TestQuotedTextReadsBack(t *testing.T) {
	var text []rune
	for r := range rune(0x300) {
		text = append(text, r)
	}
	want := string(text) + "\u2028😀"
	var got string
	if err := json.Unmarshal(AppendQuoted(nil, []byte(want)), &got); err != nil || got != want {
		t.Fatalf("read back %q, %v", got, err)
	}
}
