package destination

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Params are parameters that were taken out of a destination_conf.
type Params map[string]string

// Take removes the named parameters from u, and leaves the others as they were written.
// A name that ends in "_" stands for all that begin so.
func Take(u *url.URL, names ...string) (Params, error) {
	taken := Params{}
	var kept []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		_, repeated := taken[name]
		switch {
		case nameErr != nil || valueErr != nil:
			return nil, errors.New(`the parameters are not URL-encoded: write "%" as %25`)
		case repeated:
			return nil, fmt.Errorf("parameter %q is given twice", name)
		case slices.ContainsFunc(names, func(n string) bool {
			return n == name || strings.HasSuffix(n, "_") && strings.HasPrefix(name, n)
		}):
			taken[name] = value
		default:
			kept = append(kept, pair)
		}
	}
	u.RawQuery = strings.Join(kept, "&")
	return taken, nil
}

// Override parses the named parameter into value, if it was given. want describes its form.
func Override[T any](p Params, name string, value *T, parse func(string) (T, error), want string) error {
	text, ok := p[name]
	if !ok {
		return nil
	}
	parsed, err := parse(text)
	if err != nil {
		return fmt.Errorf("%s must be %s", name, want)
	}
	*value = parsed
	return nil
}

// Transport takes the tls parameter from u, and returns "https" or "http".
func Transport(u *url.URL) (string, error) {
	p, err := Take(u, "tls")
	if err != nil {
		return "", err
	}
	secure := true
	if err = Override(p, "tls", &secure, strconv.ParseBool, "true or false"); secure {
		return "https", err
	}
	return "http", nil
}

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// Expand fills in a path's placeholders. The time is the batch's, not the present, so that a retry
// after midnight goes to the same place.
func Expand(path string, b Batch) string {
	start := b.Start.UTC()
	return placeholder.ReplaceAllStringFunc(path, func(name string) string {
		switch name {
		case "{DATE}":
			return start.Format("20060102")
		case "{HOUR}":
			return start.Format("15")
		case "{DATASET}":
			return b.Dataset
		default:
			return name
		}
	})
}

// CheckPlaceholders refuses those that Expand does not know.
func CheckPlaceholders(path string) error {
	if name := placeholder.FindString(Expand(path, Batch{})); name != "" {
		return fmt.Errorf("unknown placeholder %q in the path; use {DATE}, {HOUR} or {DATASET}", name)
	}
	return nil
}
