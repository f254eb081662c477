// Package client calls a deliver server: its API and its intake.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Account begins the paths at account scope. One installation is one account, so any id will do.
const Account = "/client/v4/accounts/default/"

// Zone begins the paths at a zone's scope.
func Zone(id string) string { return "/client/v4/zones/" + url.PathEscape(id) + "/" }

// maxErrorBytes bounds what is read of a refusal.
const maxErrorBytes = 1 << 20

// A Client is safe for concurrent use.
type Client struct {
	// OnMessage, if set, gets the messages of each call that succeeds.
	OnMessage func(Notice)

	url, token string
	http       *http.Client
}

// New returns a client for the server at a URL. A nil transport is the default one.
func New(server, token string, transport http.RoundTripper) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the server's address must be like https://HOST:PORT")
	}
	// A redirect would take records and secrets elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		url: strings.TrimSuffix(strings.TrimRight(server, "/"), "/client/v4"), token: token,
		http: &http.Client{Transport: transport, CheckRedirect: stay},
	}, nil
}

// A Notice is an error or a message in a reply.
type Notice struct {
	Message string
	Source  struct {
		// Pointer is a JSON pointer into the request's body. Line and Column are within the text there.
		Pointer      string
		Line, Column int
	}
}

// An Error is the server's refusal.
type Error struct {
	Status     int
	Notices    []Notice
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Notices))
	for i, notice := range e.Notices {
		lines[i] = notice.Message
	}
	return strings.Join(lines, "\n")
}

// Call makes an API call and returns its result. A body that is not nil is sent as JSON.
func Call[T any](ctx context.Context, c *Client, method, path string, body any) (T, error) {
	var envelope struct {
		Messages []Notice
		Result   T
	}
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return envelope.Result, err
		}
	}
	err := c.exchange(ctx, method, path, text, &envelope)
	if c.OnMessage != nil {
		for _, message := range envelope.Messages {
			c.OnMessage(message)
		}
	}
	return envelope.Result, err
}

// Download copies a reply that has no envelope.
func (c *Client) Download(ctx context.Context, path string, w io.Writer) error {
	reply, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, err = io.Copy(w, reply)
	return err
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, result any) error {
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(result); err != nil {
		return fmt.Errorf("read the server's reply: %w", err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", c.url, cmp.Or(errors.Unwrap(err), err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, refusal(response)
}

// refusal reads the API's form of an error, or the intake's.
func refusal(response *http.Response) *Error {
	var body struct {
		Errors []Notice
		Error  string
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&body) // a proxy's page leaves only the status
	if len(body.Errors) == 0 {
		body.Errors = []Notice{{Message: cmp.Or(body.Error, "the server answered "+response.Status)}}
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &Error{Status: response.StatusCode, Notices: body.Errors, RetryAfter: time.Duration(seconds) * time.Second}
}
