package manifest

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/deliver-logs/deliver/internal/yamlfile"
)

var (
	reference = regexp.MustCompile(`\$\{[^}]*\}?`)
	// inUser matches the end of a URL from a place within its user or password.
	inUser = regexp.MustCompile(`^[^/?]*@`)
)

// expandSecrets replaces each ${env:NAME} and ${file:PATH} in a URL. In the query and the user
// and password a value is escaped, so that it stays one value. Elsewhere it is a piece of the URL.
func expandSecrets(node yamlfile.Node) (string, error) {
	text, err := node.Text()
	if err != nil {
		return "", err
	}
	var expanded strings.Builder
	for {
		span := reference.FindStringIndex(text)
		if span == nil {
			return expanded.String() + text, nil
		}
		value, err := lookUp(node, text[span[0]:span[1]])
		if err != nil {
			return "", node.Errorf("destination_conf: %v", err)
		}
		expanded.WriteString(text[:span[0]])
		text = text[span[1]:]
		_, afterScheme, hasScheme := strings.Cut(expanded.String(), "://")
		if strings.Contains(afterScheme, "?") ||
			hasScheme && !strings.Contains(afterScheme, "/") && inUser.MatchString(reference.ReplaceAllString(text, "")) {
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		expanded.WriteString(value)
	}
}

func lookUp(node yamlfile.Node, reference string) (value string, err error) {
	inner, closed := strings.CutSuffix(reference[len("${"):], "}")
	switch kind, name, _ := strings.Cut(inner, ":"); {
	case closed && kind == "env":
		value = os.Getenv(name)
	case closed && kind == "file":
		value, err = yamlfile.ReadText(node.Resolve(name))
		value = strings.TrimRight(value, "\r\n")
	default:
		// The text is not quoted, as it may be part of a secret.
		return "", errors.New("write ${env:NAME} or ${file:PATH}, or %24 for a dollar sign")
	}
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty or not set", reference)
	}
	return value, err
}
