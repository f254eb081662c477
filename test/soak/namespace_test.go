//go:build integration

package soak

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// TestMain runs the tests again in user and mount namespaces, where anyone may mount a file system to fill.
func TestMain(m *testing.M) {
	const inside = "SOAK_IN_NAMESPACES"
	if canMount = os.Getenv(inside) != ""; canMount {
		os.Exit(m.Run())
	}
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := again.Run(); again.ProcessState == nil {
		log.Fatalf("this test needs user namespaces: %v", err)
	}
	os.Exit(again.ProcessState.ExitCode())
}

func TestAServerThatCannotStartOnAFullDiskSaysSo(t *testing.T) {
	disk := newDisk(t)
	s := harness.New(t)
	s.DataDir = filepath.Join(disk, "data")
	s.Start()
	s.Stop()
	if os.WriteFile(filepath.Join(disk, "filler"), make([]byte, diskSize), 0o600) == nil || s.TryStart() {
		t.Fatal("the disk is not full")
	}
	if !strings.Contains(s.Log(), fullDiskAdvice) {
		t.Error("the error does not blame the disk")
	}
}
