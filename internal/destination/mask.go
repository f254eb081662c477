package destination

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/deliver-logs/deliver/internal/kafkaconf"
)

// Redacted stands for a secret in a masked destination_conf.
const Redacted = "REDACTED"

// harmless names the only parameters whose values are shown: a secret can go by any name.
var harmless = map[string]bool{
	"region": true, "endpoint": true, "sse": true, "account-id": true,
	"format": true, "source": true, "sourcetype": true, "index": true, "service": true, "dataset": true,
	"compression": true, "tls": true, "insecure-skip-verify": true, "ddsource": true, "ack-timeout": true,
	"max-request-bytes": true, "max-record-bytes": true, "max-age": true, "sasl": true,
}

// routeWord matches the only elements of an HTTP path that are shown: a secret can look like any other word.
var routeWord = regexp.MustCompile(`^(|v\d|api|logs?|ingest|inputs?|insert|push|events?|raw|services|collector|receiver|http|otlp|loki)$`)

// Mask returns a destination_conf with Redacted in place of the user and password, of header
// values, of the value of any parameter that is not known to be harmless, and likewise of the
// elements of an HTTP path. Text that is not a URL is masked whole.
func Mask(conf string) string {
	u, err := kafkaconf.ParseURL(conf)
	if err != nil || u.Scheme == "" || u.Opaque != "" {
		return Redacted
	}
	masked := Name(u)
	if u.User != nil {
		masked = strings.Replace(masked, "://", "://"+Redacted+"@", 1)
	}
	if u.RawQuery == "" {
		return masked
	}
	pairs := strings.Split(u.RawQuery, "&")
	for i, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		switch {
		case pair == "":
		case !hasValue || strings.Trim(value, "=") == "" && !harmless[name]:
			pairs[i] = Redacted // a bare token, perhaps with base64's padding
		case !harmless[name]:
			pairs[i] = name + "=" + Redacted
		}
	}
	return masked + "?" + strings.Join(pairs, "&")
}

// Name is the scheme, host and path of u, without anything in an HTTP path that could be a secret.
func Name(u *url.URL) string {
	elements := strings.Split(u.Path, "/")
	for i, element := range elements[:len(elements)-namesAtEnd(u)] {
		if !routeWord.MatchString(element) {
			elements[i] = Redacted
		}
	}
	return u.Scheme + "://" + u.Host + strings.Join(elements, "/")
}

// namesAtEnd counts the last elements of the path that name a folder, table, topic or index, and so are no secret.
func namesAtEnd(u *url.URL) int {
	switch u.Scheme {
	case "file", "s3", "r2", "gs", "azure", "clickhouse", "kafka":
		return strings.Count(u.Path, "/")
	case "elasticsearch", "opensearch":
		index := strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/_bulk")
		return strings.Count(u.Path[max(strings.LastIndexByte(index, '/'), 0):], "/")
	}
	return 0
}
