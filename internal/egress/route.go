package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// maxRoutes bounds the connection pools that are kept for sharing.
	maxRoutes = 256
	// lookupPatience is short because a machine behind a proxy often has no outside DNS.
	lookupPatience = 2 * time.Second
)

var (
	errPlainProxy   = errors.New("only HTTPS can go through a proxy")
	errProxyRefused = errors.New("the proxy refused the connection")
	errClientKey    = errors.New("tls-cert and tls-key must be a certificate and its key, in PEM")
)

// A Route is how one destination is reached. The zero value is the default.
type Route struct {
	// CA replaces the system's roots; Cert and Key identify the client. Each is PEM text, or the
	// name of a file in Dir.
	CA, Cert, Key string
	// Dir is the only folder whose files can be named.
	Dir        string
	SkipVerify bool
	// Proxy is the URL of an HTTP proxy. It replaces HTTPS_PROXY.
	Proxy string
}

// Via returns a Client with c's timeouts that takes the route. Equal routes share connections.
// Its errors hold nothing from the route or its files.
func (c *Client) Via(r Route) (*Client, error) {
	if r == (Route{Dir: r.Dir}) {
		return c, nil
	}
	ca, err := r.read("tls-ca", r.CA)
	if err != nil {
		return nil, err
	}
	if r.Cert != "" || r.Key != "" {
		if _, err := r.certificate(nil); err != nil {
			return nil, err
		}
	}
	key := r
	key.CA += string(ca)
	if known, ok := c.routes.Get(key); ok {
		return known, nil
	}
	routed := New(c.timeouts)
	routed.jobsTrust = r.SkipVerify || isPEM(r.CA)
	if routed.transport.TLSClientConfig, err = r.tlsConfig(ca); err != nil {
		return nil, err
	}
	if r.Proxy != "" {
		if routed.transport.Proxy, err = fixedProxy(r.Proxy); err != nil {
			return nil, err
		}
	}
	c.routes.Add(key, routed)
	return routed, nil
}

// CheckIdentity refuses a route on which a job could pose as the cloud, and so get the server's own token.
func (c *Client) CheckIdentity() error {
	if c.jobsTrust {
		return errors.New("the server's own identity cannot be used with insecure-skip-verify, or with PEM text as tls-ca: " +
			"name a file under --destination-certs, or give credentials")
	}
	return nil
}

func isPEM(value string) bool { return strings.Contains(value, "-----BEGIN") }

func (r Route) tlsConfig(ca []byte) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: r.SkipVerify}
	if r.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("tls-ca has no certificate in PEM")
		}
	}
	if r.Cert != "" {
		config.GetClientCertificate = r.certificate
	}
	return config, nil
}

// certificate reads the files for each connection, so that a renewed certificate needs no restart.
func (r Route) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, certErr := r.read("tls-cert", r.Cert)
	key, keyErr := r.read("tls-key", r.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, &Error{Reason: err.Error(), Misconfigured: true}
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, &Error{Reason: errClientKey.Error(), Misconfigured: true}
	}
	return &pair, nil
}

func (r Route) read(parameter, value string) ([]byte, error) {
	if value == "" || isPEM(value) {
		return []byte(value), nil
	}
	if r.Dir == "" {
		return nil, fmt.Errorf("%s must be PEM text, as the server was started without --destination-certs", parameter)
	}
	var text []byte
	root, err := os.OpenRoot(r.Dir)
	if err == nil {
		defer root.Close()
		text, err = fs.ReadFile(root.FS(), value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s must be PEM text, or name a readable file under the server's --destination-certs", parameter)
	}
	return text, nil
}

// Only HTTPS goes through a proxy. The proxy resolves the name out of the guard's sight, and could
// be led to a metadata service; but those speak no TLS, so a tunnel to one carries no request.
func environmentProxy(req *http.Request) (*url.URL, error) {
	if req.URL.Scheme != "https" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(req)
}

func fixedProxy(text string) (func(*http.Request) (*url.URL, error), error) {
	proxy, err := url.Parse(text)
	if err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" || proxy.Hostname() == "" {
		return nil, errors.New("proxy must be a URL such as http://proxy.example.com:3128")
	}
	return func(req *http.Request) (*url.URL, error) {
		if req.URL.Scheme != "https" {
			return nil, &Error{Reason: errPlainProxy.Error(), Misconfigured: true}
		}
		return proxy, nil
	}, CheckHost(proxy.Hostname())
}

// checkTunnel refuses to ask a proxy for a host that has a forbidden address, as seen from here.
func checkTunnel(ctx context.Context, _ *url.URL, target string) (http.Header, error) {
	host, _, _ := net.SplitHostPort(target)
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // perhaps only the proxy can resolve it
	if slices.ContainsFunc(addresses, forbidden) {
		return nil, errForbidden
	}
	return nil, nil
}

func checkProxyReply(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	return &Error{Reason: fmt.Sprintf("%v (HTTP %d)", errProxyRefused, reply.StatusCode), Misconfigured: reply.StatusCode < 500}
}
