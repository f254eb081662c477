package stream

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A damageCase has 12 requests of 10 records, in the zones a and b by turns and four to a segment.
type damageCase struct {
	*fixture
	requests [][]string
	frames   []Frame
	segments []*segment
	logged   bytes.Buffer
}

func newDamageCase(t *testing.T) *damageCase {
	c := &damageCase{}
	c.fixture = newFixture(t, Config{Logger: slog.New(slog.NewTextHandler(&c.logged, nil))})
	for i := range 12 {
		if i == 4 || i == 8 {
			c.must(c.log.rollPast(c.log.last()))
		}
		c.requests = append(c.requests, c.send([]string{"a", "b"}[i%2], 10))
	}
	c.frames, c.segments = c.read(Position{}, "").frames, c.log.segments
	return c
}

func (c *damageCase) change(path string, edit func([]byte) []byte) {
	content, err := os.ReadFile(path)
	c.must(err)
	c.must(os.WriteFile(path, edit(content), fileMode))
}

// flip inverts the bytes in a range of offsets.
func (c *damageCase) flip(from, to int64) {
	s := segmentAt(c.segments, from)
	c.change(s.path, func(content []byte) []byte {
		for i := from; i < to; i++ {
			content[i-s.base] ^= 0xff
		}
		return content
	})
}

func (c *damageCase) flipIn(frame int, at int64) {
	c.flip(c.frames[frame].Start.Offset+at, c.frames[frame].Start.Offset+at+1)
}

func (c *damageCase) expectLost(zone string, lost []int, later []string) {
	c.Helper()
	var want []string
	var gone int64
	for i, request := range c.requests {
		if zone != "" && zone != c.frames[i].Zone {
			continue
		}
		if slices.Contains(lost, i) {
			gone += int64(len(request))
		} else {
			want = append(want, request...)
		}
	}
	c.expect(Position{}, zone, append(want, later...), Damage, gone)
}

func TestDamageIsCountedAndBlocksNothingElse(t *testing.T) {
	const inBody = fixedHeaderSize + 50
	cases := map[string]struct {
		damage func(*damageCase)
		lost   []int
		// After a kill, nothing on disk may say which zone the last frames had.
		zoneUnknown bool
	}{
		"a body":           {damage: func(c *damageCase) { c.flipIn(5, inBody) }, lost: []int{5}},
		"the last body":    {damage: func(c *damageCase) { c.flipIn(11, inBody) }, lost: []int{11}},
		"the first header": {damage: func(c *damageCase) { c.flipIn(0, 0) }, lost: []int{0}},
		"two headers":      {damage: func(c *damageCase) { c.flipIn(5, 20); c.flipIn(8, 12) }, lost: []int{5, 8}},
		"a segment's end":  {damage: func(c *damageCase) { c.flipIn(3, 11) }, lost: []int{3}},
		"the last header":  {damage: func(c *damageCase) { c.flipIn(11, 30) }, lost: []int{11}, zoneUnknown: true},
		"a run of frames": {damage: func(c *damageCase) {
			c.flip(c.frames[4].Start.Offset+inBody, c.frames[6].Start.Offset+inBody)
		}, lost: []int{4, 5, 6}},
		"the last checkpoint": {damage: func(c *damageCase) { c.flip(c.segments[2].base, c.segments[2].base+1) }},
		"every checkpoint": {damage: func(c *damageCase) {
			for _, s := range c.log.segments {
				c.change(s.path, func(content []byte) []byte { content[4]++; return content })
			}
		}},
		"a file cut short": {damage: func(c *damageCase) {
			c.must(os.Truncate(c.segments[1].path, c.frames[6].Start.Offset+inBody-c.segments[1].base))
		}, lost: []int{6, 7}},
		"an emptied last file": {damage: func(c *damageCase) { c.must(os.Truncate(c.segments[2].path, 0)) }, lost: []int{8, 9, 10, 11}, zoneUnknown: true},
		"a missing file":       {damage: func(c *damageCase) { c.must(os.Remove(c.segments[1].path)) }, lost: []int{4, 5, 6, 7}},
		"a missing first file": {damage: func(c *damageCase) { c.must(os.Remove(c.segments[0].path)) }, lost: []int{0, 1, 2, 3}},
		"a missing last file":  {damage: func(c *damageCase) { c.must(os.Remove(c.segments[2].path)) }, lost: []int{8, 9, 10, 11}, zoneUnknown: true},
		"the mark and a header": {damage: func(c *damageCase) {
			c.change(filepath.Join(c.log.dir, markName), func(content []byte) []byte { content[0] = 0xff; return content })
			c.flipIn(8, 12)
		}, lost: []int{8}},
	}
	for name, tc := range cases {
		for _, when := range []string{"running", "backlogged", "closed", "killed"} {
			t.Run(name+" while "+when, func(t *testing.T) {
				c := newDamageCase(t)
				switch when {
				case "backlogged":
					c.forgetHeaders()
				case "closed":
					c.must(c.folder.Close())
				case "killed":
					c.kill()
				}
				tc.damage(c)
				if c.folder.isClosed() {
					c.open()
				}
				c.upkeep()
				c.upkeep() // closes the files that were read
				c.expectLost("", tc.lost, nil)
				if len(tc.lost) > 0 && (c.metric("deliver_log_damaged_bytes_total") == 0 || !strings.Contains(c.logged.String(), "from_offset=")) {
					t.Fatalf("the damage is not counted or not named:\n%s", &c.logged)
				}
				later := c.send("a", 1)
				for range 2 {
					c.expectLost("", tc.lost, later)
					if when != "killed" || !tc.zoneUnknown {
						c.expectLost("a", tc.lost, later)
						c.expectLost("b", tc.lost, nil)
					}
					c.reopen()
				}
			})
		}
	}
}

func TestEveryByteOfAFrameIsChecked(t *testing.T) {
	c := newDamageCase(t)
	c.reopen()
	for at := range c.frames[5].Next.Offset - c.frames[5].Start.Offset {
		c.flipIn(5, at)
		c.expectLost("b", []int{5}, nil)
		c.flipIn(5, at)
	}
	if reports := strings.Count(c.logged.String(), "damaged"); reports != 1 {
		t.Fatalf("one damaged frame was reported %d times", reports)
	}
}

func TestGapLeavesOutRecordsAlreadyRead(t *testing.T) {
	c := newDamageCase(t)
	c.reopen()
	c.flipIn(10, 0)
	from := c.frames[10].Start
	from.Index = 3
	c.expect(from, "", c.requests[11], Damage, 7)
}

func TestSearchAfterDamageFindsTheNextFrameAtAnyDistance(t *testing.T) {
	for size := walkWindow - 2*maxHeaderSize; size < walkWindow+2*maxHeaderSize; size += 3 {
		s := &segment{disk: osDisk{}, path: filepath.Join(t.TempDir(), "segment")}
		h := header{offset: int64(size), zone: "a"}
		content := h.appendFrame(bytes.Repeat([]byte(frameMagic[:3]), size)[:size], []byte("{}\n"))
		h.put(content[size:], s.seed)
		if err := os.WriteFile(s.path, content, fileMode); err != nil {
			t.Fatal(err)
		}
		var found []header
		err := s.walk(0, int64(len(content)), func(h *header) bool { found = append(found, *h); return true })
		if s.closeReader(); err != nil || !slices.Equal(found, []header{h}) {
			t.Fatalf("after %d bytes of damage: %v, %v", size, found, err)
		}
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	c := newDamageCase(t)
	c.kill()
	for _, path := range []string{filepath.Join(c.log.dir, markName), c.segments[2].path} {
		c.change(path, func(content []byte) []byte { content[0] = formatVersion + 1; return content })
	}
	for range 2 {
		if _, err := Open(Config{Dir: c.cfg.Dir}); err == nil || !strings.Contains(err.Error(), "version 2") {
			t.Fatal(err)
		}
	}
}
