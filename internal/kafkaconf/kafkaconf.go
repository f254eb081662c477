// Package kafkaconf turns a Kafka URL into a client's options:
//
//	kafka://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][/NAME][?tls=true&sasl=MECHANISM&tls-ca=FILE&tls-cert=FILE&tls-key=FILE]
//
// No error quotes the URL, which may hold a password.
package kafkaconf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/deliver-logs/deliver/internal/rawio"
)

// Conf is a parsed URL.
type Conf struct {
	Brokers []string
	// Name is the path, without its slash.
	Name string
	// Rest has the parameters that this package does not know. Callers use or refuse them.
	Rest url.Values

	tls  *tls.Config
	sasl sasl.Mechanism
}

var errForm = errors.New("write it as kafka://USER:PASSWORD@HOST:PORT,HOST:PORT/NAME, with the password percent-encoded")

// ParseURL is url.Parse, except that the Host of a Kafka URL may be a list.
func ParseURL(text string) (*url.URL, error) {
	rest, isKafka := strings.CutPrefix(text, "kafka://")
	if !isKafka {
		return url.Parse(text)
	}
	end := strings.IndexAny(rest+"/", "/?")
	hosts := strings.LastIndex(rest[:end], "@") + 1
	u, err := url.Parse("kafka://" + rest[:hosts] + "brokers" + rest[end:])
	if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errForm
	}
	u.Host = rest[hosts:end]
	return u, nil
}

// Parse reads a URL. readFile loads the files that it names, and so decides which it may.
func Parse(text string, readFile func(name string) ([]byte, error)) (Conf, error) {
	u, err := ParseURL(text)
	if err != nil || u.Scheme != "kafka" {
		return Conf{}, errForm
	}
	return FromURL(u, readFile)
}

// FromURL is Parse for what ParseURL returned.
func FromURL(u *url.URL, readFile func(name string) ([]byte, error)) (c Conf, err error) {
	c = Conf{Brokers: strings.Split(u.Host, ","), Name: strings.TrimPrefix(u.Path, "/")}
	for _, broker := range c.Brokers {
		host, port, _ := net.SplitHostPort(broker)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return Conf{}, errors.New("each broker must be HOST:PORT")
		}
	}
	if c.Rest, err = url.ParseQuery(u.RawQuery); err != nil {
		return Conf{}, errors.New("its parameters are not well formed")
	}
	if c.sasl, err = mechanism(c.take("sasl"), u.User); err != nil {
		return Conf{}, err
	}
	return c, c.parseTLS(readFile)
}

func (c *Conf) take(parameter string) string {
	defer c.Rest.Del(parameter)
	return c.Rest.Get(parameter)
}

func mechanism(name string, user *url.Userinfo) (sasl.Mechanism, error) {
	if name == "" && user == nil {
		return nil, nil
	}
	password, ok := user.Password()
	if !ok {
		return nil, errors.New("SASL needs USER:PASSWORD@ before the brokers")
	}
	switch cmp.Or(strings.ToLower(name), "scram-sha-512") {
	case "plain":
		return plain.Auth{User: user.Username(), Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user.Username(), Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: user.Username(), Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("sasl must be plain, scram-sha-256 or scram-sha-512")
}

// parseTLS turns TLS on if there is a password or a certificate, unless it is told not to.
func (c *Conf) parseTLS(readFile func(string) ([]byte, error)) error {
	files := map[string][]byte{}
	for _, parameter := range []string{"tls-ca", "tls-cert", "tls-key"} {
		if name := c.take(parameter); name != "" {
			var err error
			if files[parameter], err = readFile(name); err != nil {
				return fmt.Errorf("%s: %w", parameter, err)
			}
		}
	}
	on, err := strconv.ParseBool(cmp.Or(c.take("tls"), strconv.FormatBool(c.sasl != nil || len(files) > 0)))
	switch {
	case err != nil:
		return errors.New("tls must be true or false")
	case !on && len(files) > 0:
		return errors.New("tls=false cannot go with a certificate")
	case !on:
		return nil
	}
	c.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities, ok := files["tls-ca"]; ok {
		if c.tls.RootCAs = x509.NewCertPool(); !c.tls.RootCAs.AppendCertsFromPEM(authorities) {
			return errors.New("tls-ca has no PEM certificate")
		}
	}
	if files["tls-cert"] != nil || files["tls-key"] != nil {
		pair, err := tls.X509KeyPair(files["tls-cert"], files["tls-key"])
		if err != nil {
			return fmt.Errorf("tls-cert and tls-key: %w", err)
		}
		c.tls.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// Options returns what connects a client to the brokers, followed by more.
func (c Conf) Options(more ...kgo.Opt) []kgo.Opt {
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID("deliver"), kgo.DisableClientMetrics()}
	if c.tls != nil {
		options = append(options, kgo.DialTLSConfig(c.tls))
	} else {
		const dialTimeout = 10 * time.Second // as the library's own dialer has
		options = append(options, kgo.Dialer(rawio.Dial((&net.Dialer{Timeout: dialTimeout}).DialContext)))
	}
	if c.sasl != nil {
		options = append(options, kgo.SASL(c.sasl))
	}
	return append(options, more...)
}
