package soak

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

const (
	// canary is in every record. The SQL redacts it, so it may show nowhere.
	canary = "PLANTED7F3A9C1E5B"
	// note is in every record and row, and credential in every destination_conf. Only destinations may see them.
	note       = "NOTED40D2"
	credential = "CREDENTIAL91B6"
)

// mustNotLeak is for what operators see. It may be called from any goroutine.
func mustNotLeak(t *testing.T, where, text string) {
	t.Helper()
	for _, planted := range []string{canary, note, credential} {
		mustNotShow(t, planted, where, text)
	}
}

func mustNotShow(t *testing.T, planted, where, text string) {
	t.Helper()
	if at := strings.Index(text, planted); at >= 0 {
		t.Errorf("%s leaked into %s: %s", planted, where, text[max(0, at-300):at+len(planted)])
	}
}

// query reads the canary, and sometimes fails to cast it. The last three columns are a row's mark,
// which differs if a batch is repeated with newer SQL, or with another clock or seed.
func query(version int64) string {
	return fmt.Sprintf(`
		SELECT Seq, At, upper(Note) AS Note, CAST(CASE WHEN Spoilt THEN Secret ELSE '1' END AS BIGINT) + Size AS Total,
		       length(Secret) AS Redacted, %d AS Version, now() AS Clock, random() AS Chance
		FROM numbered WHERE Keep`, version)
}

// unmark returns a row without its mark, and the version of the SQL that made it.
func unmark(row string) (plain string, version int64) {
	plain, mark, _ := strings.Cut(row, `,"Version":`)
	digits, _, _ := strings.Cut(mark, ",")
	version, _ = strconv.ParseInt(digits, 10, 64) // 0 is older than any SQL
	return plain + "}", version
}

// fate is what must become of a record.
type fate int

const (
	delivered fate = iota
	filtered
	held
)

// record is what is sent, and what must come of it.
type record struct {
	text string
	fate fate
	row  string // if it is delivered
}

// numbered makes the record with a number. The first of each request is delivered, so that
// a request that was accepted always shows.
func numbered(seq int64, firstOfRequest bool) record {
	random := rand.New(rand.NewPCG(*seed, uint64(seq)))
	at := 1_800_000_000_000_000_000 + seq
	words := fmt.Sprintf("%s %x", note, random.Uint64()) + strings.Repeat("x", random.IntN(60))
	size := random.IntN(1000)
	text := func(keep, spoilt bool, size any) string {
		return fmt.Sprintf(`{"Seq":%d,"At":%d,"Secret":"%s","Keep":%t,"Note":"%s","Spoilt":%t,"Size":%v}`, seq, at, canary, keep, words, spoilt, size)
	}
	switch draw := random.IntN(600); {
	case firstOfRequest || draw >= 60:
		row := fmt.Sprintf(`{"Seq":%d,"At":%d,"Note":"%s","Total":%d,"Redacted":%d}`, seq, at, strings.ToUpper(words), size+1, len(canary))
		return record{text: text(true, false, size), fate: delivered, row: row}
	case draw == 0: // cut short
		return record{text: strings.TrimSuffix(text(true, false, size), "}"), fate: held}
	case draw == 1: // the wrong type
		return record{text: text(true, false, `"`+canary+`"`), fate: held}
	case draw == 2: // a cast that fails in the engine
		return record{text: text(true, true, size), fate: held}
	}
	return record{text: text(false, false, size), fate: filtered}
}

// request is a run of numbered records, and what its sender learnt.
type request struct {
	first, count int64
	// version is that of the SQL when it was sent. No older SQL may see it.
	version int64
	outcome outcome
}

type outcome int

const (
	acknowledged outcome = iota
	refused              // none of it may be delivered
	unanswered           // all of it or none
)

func (r request) records() []record {
	records := make([]record, r.count)
	for i := range records {
		records[i] = numbered(r.first+int64(i), i == 0)
	}
	return records
}
