package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Paths of the API, at account scope.
const (
	Account      = "/client/v4/accounts/any"
	Jobs         = Account + "/logpush/jobs"
	Transformers = Account + "/logpush/transformers"
	Tokens       = Account + "/tokens"
)

// ErrDown is returned for a request that was not sent, because the server is not running.
var ErrDown = errors.New("the server is down")

// Object is a JSON object.
type Object = map[string]any

// Reply is an HTTP reply.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Envelope is the body of an API reply.
type Envelope struct {
	Success  bool
	Errors   []Notice
	Messages []Notice
	Result   json.RawMessage
}

// Notice is an error in an Envelope.
type Notice struct {
	Code    int
	Message string
	Source  struct {
		Pointer      string
		Line, Column int
	}
}

// Ledger is a job's account of its records.
type Ledger struct{ Read, Delivered, Filtered, Held, Discarded, Lost, Pending int64 }

// Send makes a request. It is safe to call from any goroutine.
func (s *Server) Send(ctx context.Context, token, method, path string, body io.Reader) (Reply, error) {
	url := s.URL()
	if url == "" {
		return Reply{}, ErrDown
	}
	request, err := http.NewRequestWithContext(ctx, method, url+path, body)
	if err != nil {
		return Reply{}, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return s.Do(request)
}

// Do makes a request and reads its whole reply.
func (s *Server) Do(request *http.Request) (Reply, error) {
	response, err := s.HTTP.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(text)}, err
}

// CallAs makes a request with a token. A string body is sent as it is, and any other as JSON.
func (s *Server) CallAs(token, method, path string, body any) Reply {
	s.t.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			s.t.Fatal(err)
		}
		text = string(encoded)
	}
	reply, err := s.Send(s.t.Context(), token, method, path, strings.NewReader(text))
	if err != nil {
		s.t.Fatalf("%s %s: %v", method, path, err)
	}
	return reply
}

// Call makes a request as the admin.
func (s *Server) Call(method, path string, body any) Reply {
	s.t.Helper()
	return s.CallAs(AdminToken, method, path, body)
}

// Result makes an API call that must succeed, and returns its result.
func Result[T any](s *Server, method, path string, body any) (result T) {
	s.t.Helper()
	reply := s.Call(method, path, body)
	var envelope Envelope
	if err := json.Unmarshal([]byte(reply.Body), &envelope); err != nil || reply.Status != http.StatusOK || !envelope.Success {
		s.t.Fatalf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	}
	if err := json.Unmarshal(envelope.Result, &result); err != nil {
		s.t.Fatalf("%s %s: %v in %s", method, path, err, reply.Body)
	}
	return result
}

// Resource is something that was created through the API.
type Resource struct {
	ID   int64
	Path string
}

// Create posts to a collection.
func (s *Server) Create(collection string, body any) Resource {
	s.t.Helper()
	id := Result[struct{ ID int64 }](s, http.MethodPost, collection, body).ID
	return Resource{ID: id, Path: fmt.Sprintf("%s/%d", collection, id)}
}

// Token creates a token, and returns its secret.
func (s *Server) Token(body Object) string {
	s.t.Helper()
	return Result[struct{ Value string }](s, http.MethodPost, Tokens, body).Value
}

// Push sends records, which must be acknowledged.
func (s *Server) Push(dataset string, records ...string) {
	s.t.Helper()
	if reply := s.Call(http.MethodPost, "/ingest/"+dataset, strings.Join(records, "\n")); reply.Status != http.StatusOK {
		s.t.Fatalf("push: %d %s", reply.Status, reply.Body)
	}
}

// Ledger returns a job's ledger, and fails the test if it does not balance.
func (s *Server) Ledger(job Resource) Ledger {
	s.t.Helper()
	l := Result[Ledger](s, http.MethodGet, job.Path+"/ledger", nil)
	if l.Read != l.Delivered+l.Filtered+l.Held+l.Discarded+l.Lost {
		s.t.Fatalf("the ledger of job %d does not balance: %+v", job.ID, l)
	}
	return l
}

// Settled waits until a job has nothing pending, and returns its ledger.
func (s *Server) Settled(job Resource) (ledger Ledger) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("job %d to have nothing pending", job.ID), func() bool {
		ledger = s.Ledger(job)
		return ledger.Pending == 0
	})
	return ledger
}

// Metrics returns the text of /metrics.
func (s *Server) Metrics() string {
	s.t.Helper()
	reply := s.CallAs("", http.MethodGet, "/metrics", nil)
	if reply.Status != http.StatusOK {
		s.t.Fatalf("/metrics: %d %s", reply.Status, reply.Body)
	}
	return reply.Body
}

// Metric returns the value of a series, written as /metrics does, or 0 if there is none.
func (s *Server) Metric(series string) float64 {
	s.t.Helper()
	for line := range strings.Lines(s.Metrics()) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				s.t.Fatal(err)
			}
			return value
		}
	}
	return 0
}
