// Package version says which release this is.
package version

import (
	_ "embed"
	"strings"
)

//go:embed VERSION
var text string

// Number is the release's, such as 1.2.3.
var Number = strings.TrimSpace(text)
