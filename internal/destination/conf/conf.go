// Package conf turns a job's destination_conf into a destination. It is the one place that knows every scheme.
package conf

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/httppost"
	"github.com/deliver-logs/deliver/internal/destination/objectstore"
	"github.com/deliver-logs/deliver/internal/egress"
)

// maxLength is Logpush's limit.
const maxLength = 4096

// Options are the server's settings for all destinations.
type Options struct {
	// FileRoot is the folder under which file:// destinations must lie. If it is empty they are refused.
	FileRoot string
	// Client makes the requests. If it is nil, egress.Default does.
	Client *egress.Client
}

var schemes = map[string]func(*url.URL, Options) (destination.Destination, error){
	"file":  openFile,
	"s3":    openS3,
	"r2":    openS3,
	"http":  openHTTP,
	"https": openHTTP,
}

func openFile(u *url.URL, o Options) (destination.Destination, error) {
	return objectstore.NewFile(u, o.FileRoot)
}

func openS3(u *url.URL, o Options) (destination.Destination, error) {
	return objectstore.NewS3(u, o.Client)
}

func openHTTP(u *url.URL, o Options) (destination.Destination, error) {
	return httppost.New(u, o.Client)
}

// Parse checks a destination_conf and returns its destination. It is cheap, contacts no server and
// creates nothing. An error is the user's to mend, and holds no secret.
//
// It refuses the output of destination.Mask, so a caller that lets users send a job back as they
// read it should first compare the text with the stored one's masked form.
func Parse(conf string, o Options) (destination.Destination, error) {
	if len(conf) > maxLength {
		return nil, fmt.Errorf("the destination is over %d characters", maxLength)
	}
	u, err := url.Parse(conf)
	if err != nil || u.Scheme == "" || u.Opaque != "" {
		// The parser's message quotes the URL, credentials included.
		return nil, errors.New("the destination is not a URL such as https://host/path or s3://bucket/path?region=R")
	}
	open, ok := schemes[u.Scheme]
	if !ok {
		known := strings.Join(slices.Sorted(maps.Keys(schemes)), ", ")
		return nil, fmt.Errorf("unknown destination scheme %q; use one of %s", u.Scheme, known)
	}
	if strings.Contains(conf, "#") {
		return nil, errors.New(`the destination has a "#"; write it as %23`)
	}
	if isMasked(conf) {
		return nil, fmt.Errorf("the destination has %s in place of a secret; give the secret itself", destination.Redacted)
	}
	if o.Client == nil {
		o.Client = egress.Default
	}
	return open(u, o)
}

func isMasked(conf string) bool {
	words := strings.FieldsFunc(conf, func(r rune) bool { return strings.ContainsRune("/?&=@", r) })
	return slices.Contains(words, destination.Redacted)
}
