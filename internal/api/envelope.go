package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// Error codes in the envelope. Clients should branch on the HTTP status.
const (
	codeInternal = 1000
	codeNotFound = 1001
	codeInvalid  = 1002
	codeConflict = 1003
	codeSQL      = 1005
	codeNote     = 1006
	codeAuth     = 10000
)

// maxNotices bounds the errors in one reply.
const maxNotices = 20

// envelope wraps every reply, as Logpush's does.
type envelope[T any] struct {
	Success  bool     `json:"success"`
	Errors   []notice `json:"errors"`
	Messages []notice `json:"messages"`
	Result   T        `json:"result"`
}

type notice struct {
	Code    int     `json:"code"`
	Message string  `json:"message"`
	Source  *source `json:"source,omitempty"`
}

// source locates a fault in the request body.
type source struct {
	Pointer string `json:"pointer" doc:"A JSON pointer into the request body"`
	Line    int    `json:"line,omitempty" doc:"In SQL or a specification, from 1"`
	Column  int    `json:"column,omitempty" doc:"In SQL, from 1"`
}

// failure is an error that is its own reply.
type failure struct {
	envelope[any]
	status int
}

func (f *failure) Error() string  { return f.Errors[0].Message }
func (f *failure) GetStatus() int { return f.status }

func newFailure(status int, notices ...notice) *failure {
	notices = notices[:min(len(notices), maxNotices)]
	return &failure{status: status, envelope: envelope[any]{Errors: notices, Messages: []notice{}}}
}

func failf(status int, format string, args ...any) *failure {
	return newFailure(status, notice{Code: codeFor(status), Message: fmt.Sprintf(format, args...)})
}

// invalidf refuses the value of a key in the request body, such as "output_options.field_names".
func invalidf(key, format string, args ...any) *failure {
	return newFailure(http.StatusBadRequest, noticeAt(key, fmt.Sprintf(format, args...)))
}

var pointerSyntax = strings.NewReplacer("~", "~0", "/", "~1", ".", "/", "[", "/", "]", "")

func noticeAt(key, message string) notice {
	return notice{Code: codeInvalid, Message: key + ": " + message, Source: &source{Pointer: "/" + pointerSyntax.Replace(key)}}
}

// within moves a notice's pointer below a place in the request.
func (n notice) within(place string) notice {
	var moved source
	if n.Source != nil {
		moved = *n.Source
	}
	if moved.Pointer = place + moved.Pointer; place != "" {
		n.Source = &moved
	}
	return n
}

// within moves the pointers of a refusal below a place in the request. Any other error stays as it is.
func within(place string, err error) error {
	refusal, ok := errors.AsType[*failure](err)
	if !ok {
		return err
	}
	return newFailure(refusal.status, mapSlice(refusal.Errors, func(n notice) notice { return n.within(place) })...)
}

func codeFor(status int) int {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return codeAuth
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return codeNotFound
	case status == http.StatusConflict:
		return codeConflict
	case status >= http.StatusInternalServerError:
		return codeInternal
	}
	return codeInvalid
}

// Huma takes these two settings only as package variables.
func init() {
	huma.NewError = humaFailure
	huma.ValidateStrictCasing = true
}

// humaFailure puts huma's own refusals in the envelope. It leaves out the offending
// values, which may be secrets.
func humaFailure(status int, message string, causes ...error) huma.StatusError {
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	var notices []notice
	for _, cause := range causes {
		var detail *huma.ErrorDetail
		if !errors.As(cause, &detail) {
			continue
		}
		if key, inBody := strings.CutPrefix(detail.Location, "body."); inBody {
			notices = append(notices, noticeAt(key, detail.Message))
		} else {
			notices = append(notices, notice{Code: codeInvalid, Message: detail.Location + ": " + detail.Message})
		}
	}
	if len(notices) == 0 {
		return failf(status, "%s", message)
	}
	return newFailure(status, notices...)
}

// WriteError answers a request with an error in the envelope.
func WriteError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = huma.DefaultJSONFormat.Marshal(w, failf(status, "%s", message)) // the client has gone
}

// unmatchedWriter replaces the text of a ServeMux's 404 or 405 with the envelope.
type unmatchedWriter struct{ http.ResponseWriter }

func (w unmatchedWriter) WriteHeader(status int) {
	message := "there is nothing at this path"
	if status == http.StatusMethodNotAllowed {
		message = "this path takes only " + w.Header().Get("Allow")
	}
	WriteError(w.ResponseWriter, status, message)
}

func (unmatchedWriter) Write(text []byte) (int, error) { return len(text), nil }
