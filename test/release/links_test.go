package release

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

var (
	code     = regexp.MustCompile("(?s)```.*?```")
	link     = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInIDs = regexp.MustCompile(`[^\w -]`)
)

// anchors lists a page's headings as GitHub names them.
func anchors(page string) (ids []string) {
	for _, match := range heading.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
		ids = append(ids, strings.ReplaceAll(notInIDs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return ids
}

// checkLinks follows every relative link of a manual as it is shipped.
func checkLinks(t *testing.T, manual string) {
	t.Helper()
	followed := 0
	harness.Must(t, filepath.WalkDir(manual, func(page string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(readFile(t, page), ""), -1) {
			followed++
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(readFile(t, target)), anchor) {
				t.Errorf("%s: %s leads nowhere", strings.TrimPrefix(page, manual), match[0][1:])
			}
		}
		return nil
	}))
	if followed == 0 {
		t.Errorf("%s has no manual", manual)
	}
}
