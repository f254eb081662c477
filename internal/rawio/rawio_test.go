package rawio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASocketCarriesMoreThanItsBufferAndEnds(t *testing.T) {
	var ends [2]net.Conn
	for i, fd := range must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)) {
		file := os.NewFile(uintptr(fd), "")
		ends[i] = Conn(must(net.FileConn(file)))
		file.Close()
	}
	want := bytes.Repeat([]byte("0123456"), 1<<20)
	go func() {
		defer ends[0].Close()
		if n, err := ends[0].Write(want); n != len(want) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(ends[1]); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
	}
	if _, err := ends[1].Write(want); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("writing to an end that is closed: %v", err)
	}
	ends[1].Close()
	if _, err := ends[1].Read(want); !errors.Is(err, net.ErrClosed) {
		t.Errorf("reading after Close: %v", err)
	}
}

func TestAFileReadsBackAndItsErrorsShow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	writing := must(os.Create(path))
	defer writing.Close()
	must(File(writing).Write([]byte("text")))
	reading := must(os.Open(path))
	defer reading.Close()
	if got, err := io.ReadAll(File(reading)); string(got) != "text" || err != nil {
		t.Errorf("read %q: %v", got, err)
	}
	if n, err := File(reading).Write([]byte("more")); n != 0 || !errors.Is(err, syscall.EBADF) {
		t.Errorf("wrote %d bytes to a file that is open for reading: %v", n, err)
	}
}
