package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

const binaryName = "flight-engine"

// Find returns the engine's path: the one given, else beside this program, else on PATH.
func Find(given string) (string, error) {
	if given != "" {
		path, err := filepath.Abs(given)
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("--engine: %w", err)
		}
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), binaryName)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(binaryName)
	if err != nil {
		return "", errors.New(binaryName + " is neither beside this program nor on PATH; run `make build`, or name it with --engine")
	}
	return path, nil
}

// A child is go-plugin's runner for an engine that this process starts itself.
// Unlike the stock runner it keeps standard input, which may be raw logs, from the engine.
type child struct {
	cmd            *exec.Cmd
	stdout, stderr io.ReadCloser
	// The engine exits when this pipe closes, which happens however its parent dies.
	lifeline *os.File
}

func newChild(path string, memoryLimit int64, env []string) *child {
	cmd := exec.Command(path, "--memory-limit", strconv.FormatInt(memoryLimit, 10), "--lifeline-fd", "3")
	cmd.Env, cmd.Dir = env, "/"
	// In a group of its own it is spared the terminal's signals, so that the host can drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return &child{cmd: cmd}
}

func (c *child) Start(context.Context) (err error) {
	var engineEnd *os.File
	if engineEnd, c.lifeline, err = os.Pipe(); err != nil {
		return err
	}
	defer engineEnd.Close()
	c.cmd.ExtraFiles = []*os.File{engineEnd}
	if c.stdout, err = c.cmd.StdoutPipe(); err == nil {
		if c.stderr, err = c.cmd.StderrPipe(); err == nil {
			err = c.cmd.Start()
		}
	}
	if err != nil {
		c.lifeline.Close()
	}
	return err
}

func (c *child) Wait(context.Context) error {
	defer c.lifeline.Close()
	return c.cmd.Wait()
}

func (c *child) Kill(context.Context) error {
	if err := c.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Stdout() io.ReadCloser           { return c.stdout }
func (c *child) Stderr() io.ReadCloser           { return c.stderr }
func (c *child) Diagnose(context.Context) string { return "" }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
