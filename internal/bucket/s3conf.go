package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/egress"
)

// S3Config says where a bucket is and how to sign for it.
type S3Config struct {
	Bucket string
	// Prefix is the folder in the bucket under which all keys lie, with no "/" at either end.
	Prefix string
	Region string
	// Endpoint is the URL of a store other than Amazon's, which is then addressed in path style.
	Endpoint string
	AWSKeys
	// Encrypt asks for AES256 encryption at rest.
	Encrypt bool
	// NoRetry turns off the SDK's retries, for a caller that has its own.
	NoRetry bool
	// Client makes the requests. If it is nil, egress.Default does.
	Client *egress.Client
}

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{2,}$`)
	hostLabel  = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
)

// ParseS3 reads a URL in Logpush's syntax:
//
//	s3://bucket/dir?region=R[&sse=AES256][&access-key-id=K&secret-access-key=S][&endpoint=HOST]
//	r2://bucket/dir?account-id=A&access-key-id=K&secret-access-key=S
func ParseS3(u *url.URL) (S3Config, error) {
	known := []string{"access-key-id", "secret-access-key"}
	switch u.Scheme {
	case "s3":
		known = append(known, "region", "endpoint", "sse")
	case "r2":
		known = append(known, "account-id")
	default:
		return S3Config{}, fmt.Errorf("unknown bucket scheme %q; use file, s3 or r2", u.Scheme)
	}
	p, err := Parameters(u, known...)
	if err != nil {
		return S3Config{}, err
	}
	cfg := S3Config{
		Bucket: u.Host, Prefix: strings.Trim(u.Path, "/"), Region: p["region"], Encrypt: p["sse"] != "",
	}
	if cfg.AWSKeys, err = ParseAWSKeys(p); err != nil {
		return cfg, err
	}
	switch {
	case u.User != nil:
		err = errors.New("give credentials as access-key-id and secret-access-key, not before an @")
	case !ValidName(cfg.Bucket):
		err = fmt.Errorf("%s:// must be followed by a bucket's name; a host goes in the endpoint parameter", u.Scheme)
	case cfg.Prefix != "" && checkKey(cfg.Prefix) != nil:
		err = errors.New(`the path has an empty, "." or ".." element`)
	case cfg.Encrypt && p["sse"] != "AES256":
		err = errors.New("sse must be AES256")
	case u.Scheme == "r2" && (cfg.AccessKeyID == "" || !hostLabel.MatchString(p["account-id"])):
		err = errors.New("r2:// needs account-id, access-key-id and secret-access-key")
	case u.Scheme == "r2":
		cfg.Region, cfg.Endpoint = "auto", "https://"+p["account-id"]+".r2.cloudflarestorage.com"
	case p["endpoint"] != "":
		cfg.Region = cmp.Or(cfg.Region, "us-east-1")
		cfg.Endpoint, err = ParseEndpoint(p["endpoint"])
	}
	if err == nil && !hostLabel.MatchString(cfg.Region) {
		err = errors.New("s3:// needs a region, such as region=us-east-1")
	}
	return cfg, err
}

// ValidName reports whether a bucket could have the name.
func ValidName(name string) bool { return bucketName.MatchString(name) }

// ParseEndpoint returns the URL for an endpoint parameter, which is a host.
func ParseEndpoint(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		*u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return "", errors.New("endpoint must be a host, such as s3.example.com or http://localhost:9000")
	}
	return u.String(), egress.CheckHost(u.Hostname())
}

// Parameters returns the query, refusing names that are unknown or repeated.
func Parameters(u *url.URL, known ...string) (map[string]string, error) {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New(`the parameters are not URL-encoded: write "%" as %25 and ";" as %3B`)
	}
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(name)
		switch {
		case strings.Trim(value, "=") == "" && !slices.Contains(known, name):
			// Not named, because it may be a stray piece of a secret.
			return nil, errors.New(`an unknown parameter has no value; write "&" in a value as %26`)
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("unknown parameter %q; those particular to %s:// are: %s", name, u.Scheme, cmp.Or(strings.Join(known, ", "), "none"))
		case len(query[name]) > 1:
			return nil, fmt.Errorf("parameter %q is given twice", name)
		}
		values[name] = value
	}
	return values, nil
}
