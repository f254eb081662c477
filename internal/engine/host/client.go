package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// A Client is a launch.Launcher on the far side of a socket. It keeps no state, so either side may restart.
type Client struct{ Socket string }

// A session is one connection.
type session struct {
	conn    *net.UnixConn
	replies *json.Decoder
}

// open sends a request and waits for its first reply.
func (c Client) open(op string, body launch.Request) (*session, reply, error) {
	var first reply
	conn, err := net.DialTimeout("unix", c.Socket, patience)
	if err != nil {
		return nil, first, fmt.Errorf("engine-host is unavailable: %w", err)
	}
	s := &session{conn.(*net.UnixConn), json.NewDecoder(io.LimitReader(conn, maxRepliesSize))}
	err = errors.Join(
		conn.SetDeadline(time.Now().Add(patience)),
		json.NewEncoder(conn).Encode(request{version, op, body}),
	)
	if err == nil {
		err = s.replies.Decode(&first)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("engine-host is unavailable: no answer on %s: %w", c.Socket, err)
	case first.Error != "":
		err = fmt.Errorf("engine-host: %s", first.Error)
	case first.Version != version || op == opStart && first.Started == nil:
		err = fmt.Errorf("%s does not speak version %d of engine-host's protocol", c.Socket, version)
	default:
		err = conn.SetDeadline(time.Time{})
	}
	if err != nil {
		conn.Close()
	}
	return s, first, err
}

func (c Client) ask(op string, body launch.Request) (reply, error) {
	s, answer, err := c.open(op, body)
	if err == nil {
		s.conn.Close()
	}
	return answer, err
}

// Ping succeeds if engine-host answers.
func (c Client) Ping() error {
	_, err := c.ask(opPing, launch.Request{})
	return err
}

// Stage is launch.Launcher.Stage.
func (c Client) Stage() (launch.Staged, error) {
	answer, err := c.ask(opStage, launch.Request{})
	return answer.Staged, err
}

// Accept is launch.Launcher.Accept.
func (c Client) Accept(id string) error {
	_, err := c.ask(opAccept, launch.Request{Staged: id})
	return err
}

// Start starts an engine, which ends with this process at the latest.
func (c Client) Start(r launch.Request) (launch.Process, error) {
	s, first, err := c.open(opStart, r)
	if err != nil {
		return nil, err
	}
	e := &remote{session: s, client: c, started: *first.Started, shook: make(chan struct{}), ended: make(chan struct{})}
	go e.follow()
	return e, nil
}

// Close does nothing: each engine has its own connection.
func (Client) Close() {}

// A remote is an engine that engine-host runs.
type remote struct {
	*session
	client  Client
	started launch.Started
	killing sync.Once

	shook, ended chan struct{}
	handshake    string
	end          error
}

func (e *remote) follow() {
	defer close(e.ended)
	defer e.conn.Close()
	var second, third reply
	err := e.replies.Decode(&second)
	e.handshake = second.Handshake
	close(e.shook)

	e.end = launch.ErrHostLost
	if err != nil || e.replies.Decode(&third) != nil || third.Exit == nil {
		return
	}
	// When a container is killed, engine-host may last just long enough to report its engines.
	if third.Exit.Code >= 0 || e.client.Ping() == nil {
		e.end = third.Exit
	}
}

func (e *remote) Started() launch.Started { return e.started }

// Folder allows for the shared volume being mounted elsewhere in this container.
func (e *remote) Folder() string {
	return filepath.Join(filepath.Dir(e.client.Socket), filepath.Base(e.started.Folder))
}

func (e *remote) Handshake() string {
	<-e.shook
	return e.handshake
}

func (e *remote) Wait() error {
	<-e.ended
	return e.end
}

// Kill gives up on a frozen engine-host, which will still find the request when it thaws.
func (e *remote) Kill() {
	e.killing.Do(func() {
		// Both fail only if follow has finished.
		_ = e.conn.CloseWrite()
		_ = e.conn.SetReadDeadline(time.Now().Add(patience))
	})
}
