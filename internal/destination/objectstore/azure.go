package objectstore

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// azureHost matches the only hosts that get the server's own token.
var azureHost = regexp.MustCompile(`^[a-z0-9]+\.blob\.core\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)$`)

// NewAzure returns the destination for an azure:// URL, which is a SAS URL with the scheme changed.
func NewAzure(u *url.URL, client *egress.Client) (destination.Destination, error) {
	s, err := newStore(u, 64)
	if err != nil {
		return nil, err
	}
	scheme, err := destination.Transport(u)
	if err != nil {
		return nil, err
	}
	container, folder, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if u.User != nil || container == "" {
		return nil, errors.New("write azure://ACCOUNT.blob.core.windows.net/CONTAINER/FOLDER?SAS")
	}
	if err := egress.CheckURL(u); err != nil {
		return nil, err
	}
	rest := restStore{
		client: client, method: http.MethodPut,
		header: http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "X-Ms-Version": {"2021-08-06"}},
		url: func(key string) string {
			return (&url.URL{Scheme: scheme, Host: u.Host, Path: "/" + container + "/" + key, RawQuery: u.RawQuery}).String()
		},
	}
	query := u.Query()
	switch {
	case query.Has("comp"), query.Has("restype"):
		return nil, errors.New("comp and restype are not part of a SAS")
	case query.Has("sig"):
	case u.RawQuery == "" && scheme == "https" && azureHost.MatchString(u.Host):
		if err := client.CheckIdentity(); err != nil {
			return nil, err
		}
		rest.token = azureIdentityToken
	default:
		return nil, errors.New("azure:// needs a SAS as its parameters; without any, the server's identity is used for Azure's own hosts")
	}
	s.put, s.classify = rest.put, classifyREST
	return s, s.locate("azure:"+u.Host+"/"+container, folder)
}

var azureIdentity = sync.OnceValues(func() (*azidentity.DefaultAzureCredential, error) {
	return azidentity.NewDefaultAzureCredential(nil)
})

func azureIdentityToken(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if identity, err := azureIdentity(); err == nil {
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
		if err == nil {
			return token.Token, nil
		}
	}
	return "", &egress.Error{Reason: "found no Azure credentials; give a SAS, or give this process an identity", Misconfigured: true}
}
