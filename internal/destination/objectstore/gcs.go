package objectstore

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

const (
	gcsEndpoint = "https://storage.googleapis.com"
	gcsScope    = "https://www.googleapis.com/auth/devstorage.read_write"
)

// NewGCS returns the destination for a gs:// URL.
func NewGCS(u *url.URL, client *egress.Client) (destination.Destination, error) {
	s, err := newStore(u, 64)
	if err != nil {
		return nil, err
	}
	p, err := bucket.Parameters(u, "credentials", "endpoint")
	if err != nil {
		return nil, err
	}
	if u.User != nil || !bucket.ValidName(u.Host) {
		return nil, errors.New("gs:// must be followed by a bucket's name")
	}
	endpoint := gcsEndpoint
	if p["endpoint"] != "" {
		if endpoint, err = bucket.ParseEndpoint(p["endpoint"]); err != nil {
			return nil, err
		}
	}
	rest := restStore{client: client, method: http.MethodPost, url: func(key string) string {
		return endpoint + "/upload/storage/v1/b/" + u.Host + "/o?" + url.Values{"uploadType": {"media"}, "name": {key}}.Encode()
	}}
	switch {
	case p["credentials"] != "":
		rest.token, err = serviceAccountToken(p["credentials"], client)
	case endpoint == gcsEndpoint:
		// Whoever gets the server's token can use it, so it never goes to an endpoint that a job names.
		rest.token, err = googleIdentityToken, client.CheckIdentity()
	}
	s.put, s.classify = rest.put, classifyREST
	return s, errors.Join(err, s.locate("gs:"+endpoint+"/"+u.Host, u.Path))
}

// serviceAccountToken takes no other kind of key file, as those can name files to read and programs to run.
func serviceAccountToken(parameter string, client *egress.Client) (tokenSource, error) {
	// Base64 has no spaces, so each is a "+" that was not escaped.
	key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(strings.TrimPrefix(parameter, "base64:"), " ", "+"))
	config, configErr := google.JWTConfigFromJSON(key, gcsScope)
	if err != nil || configErr != nil {
		return nil, errors.New("credentials must be base64: and then a service account's JSON key in base64")
	}
	tokens := config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{
		Transport:     client,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	return func(context.Context) (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", &egress.Error{Reason: "Google gave no token for the service account's key", Misconfigured: true}
		}
		return token.AccessToken, nil
	}, nil
}

// googleIdentity is found once it exists, and shared by all jobs.
var googleIdentity struct {
	sync.Mutex
	tokens oauth2.TokenSource
}

// googleIdentityToken uses the SDK's own HTTP client, since the metadata server is at an address that ours refuses.
func googleIdentityToken(context.Context) (string, error) {
	missing := &egress.Error{
		Reason:        "found no Google Cloud credentials; give credentials, or give this process a service account",
		Misconfigured: true,
	}
	googleIdentity.Lock()
	defer googleIdentity.Unlock()
	if googleIdentity.tokens == nil {
		ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 30 * time.Second})
		tokens, err := google.DefaultTokenSource(ctx, gcsScope)
		if err != nil {
			return "", missing
		}
		googleIdentity.tokens = tokens
	}
	token, err := googleIdentity.tokens.Token()
	if err != nil {
		googleIdentity.tokens = nil
		return "", missing
	}
	return token.AccessToken, nil
}
