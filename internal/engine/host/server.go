package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// The folders of a server's engines are named after its socket, so that servers can share a volume.
const folderInfix = "-e"

// A Server starts engines from one path, for whoever can reach its socket.
type Server struct {
	launcher *launch.Launcher
	listener net.Listener
	lock     *os.File
	logger   *slog.Logger
}

// Listen takes over the socket's path, and clears away what a killed server left there.
func Listen(socket, enginePath string, logger *slog.Logger) (_ *Server, err error) {
	if socket, err = filepath.Abs(socket); err != nil {
		return nil, err
	}
	if room := launch.MaxFolderPrefix - len(folderInfix); len(socket) > room {
		return nil, fmt.Errorf("the socket's path has %d bytes; at most %d leave room for the engines' sockets", len(socket), room)
	}
	s := &Server{logger: logger}
	if s.launcher, err = launch.New(enginePath, socket+folderInfix); err != nil {
		return nil, err
	}
	if err := s.listen(socket); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *Server) listen(socket string) (err error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return err
	}
	if s.lock, err = os.OpenFile(socket+".lock", os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another engine-host serves %s", socket)
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", s.lock.Name(), err)
	}
	if err := removeStale(socket); err != nil {
		return err
	}
	if s.listener, err = net.Listen("unix", socket); err != nil {
		return err
	}
	return os.Chmod(socket, 0o600)
}

func removeStale(socket string) error {
	dir, name := filepath.Split(socket)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		digits, isOurs := strings.CutPrefix(entry.Name(), name+folderInfix)
		isFolder := entry.IsDir() && isOurs && digits != "" && strings.Trim(digits, "0123456789") == ""
		if isFolder || entry.Name() == name && entry.Type() == fs.ModeSocket {
			err = errors.Join(err, os.RemoveAll(dir+entry.Name()))
		}
	}
	return err
}

func (s *Server) close() {
	if s.listener != nil {
		s.listener.Close()
	}
	s.launcher.Close()
	s.lock.Close()
}

// Serve serves until ctx ends. When it returns, no engine is left.
func (s *Server) Serve(ctx context.Context) {
	defer s.close()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() { s.listener.Close() })()
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// A shortage of descriptors passes, and leaving would end the engines that run.
			s.logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		sessions.Go(func() {
			defer conn.Close()
			// The connection closes before its engine is killed, so the client does not see a crash.
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			if err := s.answer(conn); err != nil {
				s.logger.Warn("refused a request", "error", err)
				send(conn, reply{Error: err.Error()})
			}
		})
	}
}

func (s *Server) answer(conn net.Conn) (err error) {
	var r request
	_ = conn.SetReadDeadline(time.Now().Add(patience)) // on a closed connection the read fails too
	decoder := json.NewDecoder(io.LimitReader(conn, maxRequestSize))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&r)
	var answer reply
	switch {
	case r.Version != version && (err == nil || r.Version != 0):
		return fmt.Errorf("the request has version %d, but this engine-host speaks %d", r.Version, version)
	case err != nil:
		return fmt.Errorf("read the request: %w", err)
	case r.Op == opStart:
		return s.runEngine(conn, r.Request)
	case r.Op == opStage:
		answer.Staged, err = s.launcher.Stage()
	case r.Op == opAccept:
		err = s.launcher.Accept(r.Staged)
	case r.Op != opPing:
		err = fmt.Errorf("unknown operation %q", r.Op)
	}
	if err == nil {
		send(conn, answer)
	}
	return err
}

// runEngine runs an engine for as long as the client keeps its side of the connection open.
func (s *Server) runEngine(conn net.Conn, r launch.Request) error {
	if r.MemoryLimit <= 0 {
		return errors.New("the request has no memory limit")
	}
	engine, err := s.launcher.Start(r)
	if err != nil {
		return err
	}
	go func() {
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, conn) // an error is an end as well
		engine.Kill()
	}()
	started := engine.Started()
	s.logger.Info("engine started", "pid", started.PID, "folder", started.Folder)
	send(conn, reply{Started: &started})
	send(conn, reply{Handshake: engine.Handshake()})
	exit, _ := errors.AsType[*launch.Exit](engine.Wait())
	s.logger.Info("engine ended", "pid", started.PID, "status", exit.Error())
	send(conn, reply{Exit: exit})
	return nil
}

// send cannot block: all of a connection's replies fit its buffer.
func send(conn net.Conn, r reply) {
	r.Version = version
	_ = json.NewEncoder(conn).Encode(r) // the client has gone, and its engine goes too
}
