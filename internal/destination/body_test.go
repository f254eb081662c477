package destination_test

import (
	"testing"
	"testing/iotest"

	"github.com/deliver-logs/deliver/internal/destination"
)

func TestBodyReadsAcrossBuffers(t *testing.T) {
	body := destination.NewBody([][]byte{nil, []byte("ab"), nil, nil, []byte("c"), []byte("defgh"), nil})
	must(t, iotest.TestReader(body.Reader(), []byte("abcdefgh")))
}
