// Package conf turns a job's destination_conf into a destination. It is the one place that knows every scheme.
package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/httppost"
	"github.com/deliver-logs/deliver/internal/destination/kafka"
	"github.com/deliver-logs/deliver/internal/destination/kinesis"
	"github.com/deliver-logs/deliver/internal/destination/objectstore"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
)

// maxLength is Logpush's limit.
const maxLength = 4096

// Options are the server's settings for all destinations.
type Options struct {
	// FileRoot is the folder under which file:// destinations must lie. If it is empty they are refused.
	FileRoot string
	// TLSDir is the folder whose files tls-ca, tls-cert and tls-key may name. If it is empty they cannot name any.
	TLSDir string
	// Client makes the requests. If it is nil, egress.Default does.
	Client *egress.Client
}

type opener func(*url.URL, *egress.Client) (destination.Destination, error)

// networkSchemes are all but file.
var networkSchemes = func() map[string]opener {
	schemes := map[string]opener{
		"s3": objectstore.NewS3, "r2": objectstore.NewS3, "gs": objectstore.NewGCS, "azure": objectstore.NewAzure,
		"kinesis": kinesis.New, "kafka": kafka.New,
	}
	for _, scheme := range httppost.Schemes() {
		schemes[scheme] = httppost.New
	}
	return schemes
}()

// Schemes lists every scheme, in order.
func Schemes() []string {
	return slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(networkSchemes)), "file")))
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
	u, err := kafkaconf.ParseURL(conf)
	if err != nil || u.Scheme == "" || u.Opaque != "" {
		// The parser's message quotes the URL, credentials included.
		return nil, errors.New("the destination is not a URL such as https://host/path or s3://bucket/path?region=R")
	}
	open, ok := networkSchemes[u.Scheme]
	if !ok && u.Scheme != "file" {
		return nil, fmt.Errorf("unknown destination scheme %q; use one of %s", u.Scheme, strings.Join(Schemes(), ", "))
	}
	if strings.Contains(conf, "#") {
		return nil, errors.New(`the destination has a "#"; write it as %23`)
	}
	if isMasked(conf) {
		return nil, fmt.Errorf("the destination has %s in place of a secret; give the secret itself", destination.Redacted)
	}
	if u.Scheme == "file" {
		return objectstore.NewFile(u, o.FileRoot)
	}
	client, err := route(u, o)
	if err != nil {
		return nil, err
	}
	return open(u, client)
}

// route takes the parameters that say how to connect out of u.
func route(u *url.URL, o Options) (*egress.Client, error) {
	p, err := destination.Take(u, "tls-ca", "tls-cert", "tls-key", "insecure-skip-verify", "proxy")
	if err != nil {
		return nil, err
	}
	if u.Scheme == "kafka" && p["proxy"] != "" {
		return nil, errors.New("only HTTPS can go through a proxy")
	}
	r := egress.Route{CA: p["tls-ca"], Cert: p["tls-cert"], Key: p["tls-key"], Dir: o.TLSDir, Proxy: p["proxy"]}
	if err := destination.Override(p, "insecure-skip-verify", &r.SkipVerify, strconv.ParseBool, "true or false"); err != nil {
		return nil, err
	}
	return cmp.Or(o.Client, egress.Default).Via(r)
}

func isMasked(conf string) bool {
	words := strings.FieldsFunc(conf, func(r rune) bool { return strings.ContainsRune("/?&=@", r) })
	return slices.Contains(words, destination.Redacted)
}
