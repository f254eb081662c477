package dataset

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// UnknownError reports a name that is not in the catalog.
type UnknownError struct {
	Name       string
	Suggestion string // a similar name, if there is one
}

func (e *UnknownError) Error() string { return e.Message() + "\n" + e.Hint() }

// Message says what is wrong, in one line.
func (e *UnknownError) Message() string {
	return fmt.Sprintf("unknown dataset %q%s", e.Name, suggest(e.Suggestion))
}

// Hint gives the command that drafts the missing specification.
func (e *UnknownError) Hint() string {
	name := e.Name
	if CheckName(name) != nil {
		name = "NAME" // the hint gets pasted into a shell
	}
	return fmt.Sprintf("`deliver datasets` lists the datasets. For your own logs, run `deliver infer --name %[1]s FILE > %[1]s.yaml` and add `--dataset %[1]s.yaml`.", name)
}

// UnknownField returns the error for a name that Field did not find.
func (d *Dataset) UnknownField(name string) error {
	names := make([]string, len(d.Fields))
	for i, f := range d.Fields {
		names[i] = f.Name
	}
	return fmt.Errorf("%s has no field %q%s", d.Name, name, didYouMean(name, names))
}

func didYouMean(name string, candidates []string) string { return suggest(closest(name, candidates)) }

func suggest(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", name)
}

// closest returns the candidate that name most likely misspells, or "".
func closest(name string, candidates []string) string {
	const longestTypo = 128 // names come from URLs too, and distance is quadratic
	if name == "" || len(name) > longestTypo {
		return ""
	}
	name = Fold(name)
	best, bestDistance := "", max(2, len(name)/3)+1
	for _, candidate := range candidates {
		folded := Fold(candidate)
		distance := levenshtein.ComputeDistance(name, folded)
		if len(name) >= 4 && (strings.HasPrefix(folded, name) || strings.HasPrefix(name, folded)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance && distance < len(name) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
