package crash

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// secret is in every record and every destination's credentials. No query selects it.
const secret = "PLANTED7f3a9c1e5b"

// query reads the secret and casts text that may hold it, so both reach the engine.
// Each version marks its rows, so a batch that is repeated with newer SQL shows.
func query(version int) string {
	return fmt.Sprintf(`
		SELECT Seq, At, upper(Note) AS Note, CAST(Amount AS BIGINT) + Size AS Total,
		       length(Secret) AS SecretLength, %d AS Version
		FROM numbered WHERE Keep`, version)
}

// withoutVersions takes the mark off each row.
func withoutVersions(rows []string) []string {
	for i, row := range rows {
		if at := strings.LastIndex(row, `,"Version":`); at >= 0 {
			rows[i] = row[:at] + strings.TrimLeft(row[at+len(`,"Version":`):], "0123456789")
		}
	}
	return rows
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
	note := fmt.Sprintf("n%x", random.Uint64()) + strings.Repeat("x", random.IntN(60))
	amount, size := random.IntN(1_000_000), random.IntN(1000)
	text := func(keep bool, amount, size any) string {
		return fmt.Sprintf(`{"Seq":%d,"At":%d,"Secret":%q,"Keep":%t,"Note":%q,"Amount":"%v","Size":%v}`, seq, at, secret, keep, note, amount, size)
	}
	switch draw := random.IntN(600); {
	case firstOfRequest || draw >= 60:
		row := fmt.Sprintf(`{"Seq":%d,"At":%d,"Note":%q,"Total":%d,"SecretLength":%d}`, seq, at, strings.ToUpper(note), amount+size, len(secret))
		return record{text: text(true, amount, size), fate: delivered, row: row}
	case draw == 0: // cut short
		return record{text: strings.TrimSuffix(text(true, amount, size), "}"), fate: held}
	case draw == 1: // the wrong type
		return record{text: text(true, amount, `"`+secret+`"`), fate: held}
	case draw == 2: // a cast that fails in the engine
		return record{text: text(true, secret, size), fate: held}
	}
	return record{text: text(false, amount, size), fate: filtered}
}

// request is a run of numbered records, and what its sender learnt.
type request struct {
	first, count int64
	outcome      outcome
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
