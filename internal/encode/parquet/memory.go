package parquet

import (
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/deliver-logs/deliver/internal/encode"
)

// A sync.Pool does not serve here: the collector empties it between two uploads, and making
// a writer's memory anew is a good part of the work.

// keepWriters is how long an idle writer's memory is kept.
const keepWriters = 10 * time.Second

// writers has a place for each processor. That bounds the row groups in memory, however many uploads are in flight.
var writers = sync.OnceValue(func() chan weak.Pointer[writer] {
	places := make(chan weak.Pointer[writer], runtime.GOMAXPROCS(0))
	for range cap(places) {
		places <- weak.Pointer[writer]{}
	}
	return places
})

func takeWriter() *writer {
	if w := (<-writers()).Value(); w != nil {
		return w
	}
	return new(writer)
}

func (w *writer) giveBack() {
	w.schema, w.file, w.out = nil, nil, nil
	time.AfterFunc(keepWriters, func() { runtime.KeepAlive(w) })
	writers() <- weak.Make(w)
}

// pageCodec is the library's zstd with an encoder that lasts.
type pageCodec struct{ compress.Codec }

func (pageCodec) EncodeLevel(dst, src []byte, _ int) []byte {
	return encode.CompressZstd(dst, src).Data
}

func init() {
	stock, _ := compress.GetCodec(compress.Codecs.Zstd) // the library has registered it
	compress.RegisterCodec(compress.Codecs.Zstd, pageCodec{stock})
}
