package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/store"
)

var errNoToken = errors.New("send a valid token as Authorization: Bearer TOKEN")

// Auth recognises the admin token and the tokens in the store.
type Auth struct {
	adminHash [sha256.Size]byte
	store     *store.Store
}

// NewAuth returns an Auth. The admin token is not in the store, and cannot be revoked.
func NewAuth(adminToken string, tokens *store.Store) *Auth {
	return &Auth{adminHash: sha256.Sum256([]byte(adminToken)), store: tokens}
}

// identify finds the token in a request's headers. The admin token has the id 0.
func (a *Auth) identify(ctx context.Context, header func(name string) string) (store.Token, error) {
	secret := header("X-Auth-Key")
	if scheme, credentials, _ := strings.Cut(header("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(credentials)
	}
	if secret == "" {
		return store.Token{}, errNoToken
	}
	if hash := sha256.Sum256([]byte(secret)); subtle.ConstantTimeCompare(hash[:], a.adminHash[:]) == 1 {
		return store.Token{Name: "admin", Role: store.RoleAdmin}, nil
	}
	token, err := a.store.TokenBySecret(ctx, secret)
	if errors.Is(err, store.ErrNotFound) {
		err = errNoToken
	}
	return token, err
}

func hasRole(token store.Token, needed store.Role) bool {
	return token.Role == store.RoleAdmin || token.Role == needed
}

// AuthorizeIngest decides whether a request may push to a dataset.
func (a *Auth) AuthorizeIngest(r *http.Request, dataset string) error {
	token, err := a.identify(r.Context(), r.Header.Get)
	switch {
	case errors.Is(err, errNoToken):
		return ingest.ErrUnauthorized
	case err != nil:
		return err
	case !hasRole(token, store.RoleIngest), token.Dataset != "" && token.Dataset != dataset:
		return ingest.ErrForbidden
	}
	return nil
}

// A call is the request being handled.
type call struct {
	token              store.Token
	operation, address string
	// notes become the reply's messages.
	notes []notice
	// object is what the call acts on, and details what it was asked, for the audit trail.
	object  string
	details any
	// audited is set once the call needs no further audit entry.
	audited bool
}

type callKey struct{}

func currentCall(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// caller returns the token of the request being handled.
func caller(ctx context.Context) store.Token { return currentCall(ctx).token }

// addNote adds to the messages of a reply that succeeds.
func addNote(ctx context.Context, n notice) {
	if c := currentCall(ctx); len(c.notes) < maxNotices {
		n.Code = codeNote
		c.notes = append(c.notes, n)
	}
}
