package stream

import (
	"fmt"
	"testing"
)

// BenchmarkZoneScan has 1,000 zones each list their share of 200,000 one-record frames.
func BenchmarkZoneScan(b *testing.B) {
	const zones, frames = 1000, 200_000
	folder, err := Open(Config{Dir: b.TempDir()})
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(err)
	defer folder.Close()
	l, err := folder.Log(testDataset)
	must(err)
	var (
		batch  Batch
		commit Commit
	)
	record := chunk(line("a"))
	for i := range frames {
		must(batch.Begin(l, fmt.Sprint(i%zones)))
		must(batch.Add(&record))
		commit, err = batch.Write()
		must(err)
	}
	must(commit.Wait())

	var page Page
	for i := 0; b.Loop(); i++ {
		page, err = l.Scan(b.Context(), Position{}, fmt.Sprint(i%zones), page.Frames)
		if err != nil || len(page.Frames) != frames/zones {
			b.Fatal(len(page.Frames), err)
		}
	}
}
