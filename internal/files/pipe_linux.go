package files

import (
	"os"

	"golang.org/x/sys/unix"
)

// widenPipe lets a fast writer get a whole chunk ahead, so that batches from a pipe are full-sized.
func widenPipe(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, chunkSize) // terminals and sockets refuse, harmlessly
}
