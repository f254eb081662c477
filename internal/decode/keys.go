package decode

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"unsafe"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// A lead is the text between one value and the next, such as `,"RayID":`, as
// some record spelt it. Records of one source repeat their keys in one order,
// so the lead that followed before is compared first, without parsing it.
type lead struct {
	words, masks [4]uint64 // its first 32 bytes
	size         int
	slot         int // where the value's span goes; see Layout.slots
	tally        tally
	skim         skimming
	opens        bool  // it has the record's '{'
	next         *lead // the lead that is expected to follow
	missedIn     int   // the last record in which another did
	undeclared   *undeclaredKey
	text         string
	tail         [32]byte // its last 32 bytes, if it is skimLong
	sameBucket   *lead
}

// A tally counts declared keys in its low half, and undeclared ones in its high half.
type tally uint64

func (t tally) declared() int   { return int(uint32(t)) }
func (t tally) undeclared() int { return int(t >> 32) }

func tallyOf(slot int) tally {
	if slot == undeclaredSlot {
		return 1 << 32
	}
	return 1
}

// skimming says whether skim may pass a lead, and how much of it there is to compare.
type skimming uint8

const (
	skimNever skimming = iota
	skimShort
	skimLong
)

// noLead matches nothing, which spares the scanner a test for nil.
var noLead = &lead{words: [4]uint64{1}}

// matches may read 32 bytes past the end of the line.
func (l *lead) matches(text unsafe.Pointer, i int) bool {
	at := (*[4]uint64)(unsafe.Add(text, i))
	return (at[0]&l.masks[0]^l.words[0])|(at[1]&l.masks[1]^l.words[1])|
		(at[2]&l.masks[2]^l.words[2])|(at[3]&l.masks[3]^l.words[3]) == 0
}

// tailMatches compares what lies past the first 32 bytes.
func (l *lead) tailMatches(text []byte, i int) bool {
	return l.size <= 32 || i+l.size <= len(text) && string(text[i+32:i+l.size]) == l.text[32:]
}

// followedBy changes the prediction only after two misses in a row, since keys come and go.
func (l *lead) followedBy(next *lead, record int) {
	if l.next == noLead || l.missedIn == record-1 {
		l.next = next
	}
	l.missedIn = record
}

const sketchFactor = 0x1e3779b97f4a7c15

// sketch hashes text[from:to] by its first 16 bytes and its last 8.
func sketch(text unsafe.Pointer, from, to int) uint64 {
	last, excess := max(to-8, from), uint(64-8*min(to-from, 8))&63
	mixed := wordAt(text, from) + 3*wordAt(text, min(from+8, last)) + 9*wordAt(text, last)
	return mixed << excess * sketchFactor >> (64 - leadBucketBits)
}

// An undeclaredKey is one name that the dataset lacks, however it is spelt.
type undeclaredKey struct {
	text     []byte // `,"name":`
	shadowed bool
	// Where it was last seen, so that a duplicate can replace it.
	record, member int
}

const (
	leadBucketBits = 11
	leadBuckets    = 1 << leadBucketBits
	// Past this many bytes of keys the cache starts again, since input decides its size.
	maxKeyCacheBytes = 1 << 20
	leadOverhead     = 256
)

// keyCache holds the leads that one decoder has met.
type keyCache struct {
	layout     *Layout
	start      lead // stands before each record's first key
	passing    lead // stands for any new key once the cache is full
	buckets    [leadBuckets]*lead
	recent     [leadBuckets]*lead // by sketch, which is quick but which input can make collide
	undeclared map[string]*undeclaredKey
	bytes      int
}

var leadSeed = maphash.MakeSeed()

func (c *keyCache) reset(layout *Layout) {
	*c = keyCache{layout: layout, start: lead{next: noLead}, undeclared: map[string]*undeclaredKey{}}
}

// find returns the lead for text, in which body is the key between its quotes.
func (c *keyCache) find(text, body []byte) *lead {
	bucket := &c.buckets[maphash.Bytes(leadSeed, text)%leadBuckets]
	for l := *bucket; l != nil; l = l.sameBucket {
		if l.text == string(text) {
			return l
		}
	}
	name, _ := jsontext.AppendUnescaped(nil, body)
	slot := c.layout.slot(string(name))
	// A single record with very many keys must not grow the cache without bound.
	if c.bytes += leadOverhead + 3*len(text); c.full() {
		c.passing = lead{slot: slot, tally: tallyOf(slot), next: noLead}
		return &c.passing
	}
	l := &lead{slot: slot, tally: tallyOf(slot), size: len(text), text: string(text), next: noLead}
	l.opens = bytes.TrimLeft(text, jsonSpace)[0] == '{'
	var head, mask [32]byte
	for i := range copy(head[:], text) {
		mask[i] = 0xff
	}
	for i := range l.words {
		l.words[i] = binary.LittleEndian.Uint64(head[8*i:])
		l.masks[i] = binary.LittleEndian.Uint64(mask[8*i:])
	}
	switch {
	case slot == undeclaredSlot && c.layout.carriesUndeclared:
		l.undeclared = c.undeclaredKey(name)
	case l.size <= 32:
		l.skim = skimShort
	case l.size <= 64:
		l.skim, l.tail = skimLong, [32]byte(text[l.size-32:])
	}
	l.sameBucket, *bucket = *bucket, l
	return l
}

func (c *keyCache) full() bool { return c.bytes > maxKeyCacheBytes }

func (c *keyCache) undeclaredKey(name []byte) *undeclaredKey {
	key := c.undeclared[string(name)]
	if key == nil {
		key = &undeclaredKey{
			text:     appendLead(nil, name),
			shadowed: c.layout.shadowed[string(name)],
		}
		c.undeclared[string(name)] = key
	}
	return key
}
