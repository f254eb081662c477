package objectstore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
	"github.com/deliver-logs/deliver/internal/egress"
)

// Each SDK is pointed at a local source, so that it looks for no metadata service.

func TestGoogleIdentity(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(file, destinationtest.GoogleKey(t, "own-token"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	if token, err := googleIdentityToken(t.Context()); token != "own-token" {
		t.Errorf("got %q, %v", token, err)
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the server's token went to an endpoint that a job named")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	dest, err := NewGCS(&url.URL{Scheme: "gs", Host: "logs", RawQuery: "endpoint=" + server.URL}, egress.Default)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dest.Send(t.Context(), destination.Batch{}); err == nil || err.Error() != "HTTP 401 Unauthorized" {
		t.Errorf("got %v", err)
	}
}

func TestAzureIdentity(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if resource := r.FormValue("resource"); resource != "https://storage.azure.com" {
			t.Errorf("a token was asked for %q", resource)
		}
		fmt.Fprintf(w, `{"access_token":"own-token","expires_on":"%d"}`, time.Now().Add(time.Hour).Unix())
	}))
	defer server.Close()
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
	t.Setenv("IDENTITY_ENDPOINT", server.URL)
	t.Setenv("IDENTITY_HEADER", "x")
	if token, err := azureIdentityToken(t.Context()); token != "own-token" {
		t.Errorf("got %q, %v", token, err)
	}
}
