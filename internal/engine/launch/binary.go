package launch

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A binary is an open engine file, which stays the same when its path is given to another.
type binary struct {
	// The id is random: files of two container images can agree in inode, size and time.
	id       string
	file     *os.File
	info     fs.FileInfo
	checksum func() (string, error)
}

func pin(path string) (*binary, error) {
	// Without O_NONBLOCK, opening a pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Mode()&0o111 == 0) {
		err = fmt.Errorf("%s is not an executable file", path)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &binary{id: rand.Text(), file: file, info: info, checksum: sync.OnceValues(func() (string, error) {
		hash := sha256.New()
		_, err := io.Copy(hash, io.NewSectionReader(file, 0, info.Size()))
		return hex.EncodeToString(hash.Sum(nil)), err
	})}, nil
}

// verify checks that the file has not been written to, has the checksum if one is given, and has none of those refused.
func (b *binary) verify(want string, refused []string) error {
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != b.info.Size() || !info.ModTime().Equal(b.info.ModTime()) {
		return fmt.Errorf("%s was changed in place; to run it, swap engines", b.file.Name())
	}
	if want == "" && len(refused) == 0 {
		return nil
	}
	switch got, err := b.checksum(); {
	case err != nil:
		return err
	case want != "" && !strings.EqualFold(got, want):
		return fmt.Errorf("wrong checksum: %s has SHA-256 %s, not %s", b.file.Name(), got, want)
	case slices.Contains(refused, got):
		return fmt.Errorf("%s is a binary that a swap refused; put the old file back, and swap engines", b.file.Name())
	}
	return nil
}

func (b *binary) isAtPath() bool {
	info, err := os.Stat(b.file.Name())
	return err == nil && os.SameFile(info, b.info)
}

func (b *binary) close() {
	if b != nil {
		b.file.Close()
	}
}

// CheckSHA256 refuses text that is neither empty nor a checksum.
func CheckSHA256(text string) error {
	if sum, err := hex.DecodeString(text); err != nil || text != "" && len(sum) != sha256.Size {
		return fmt.Errorf("a SHA-256 checksum is %d hexadecimal digits", 2*sha256.Size)
	}
	return nil
}
