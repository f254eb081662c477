package redact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/transform"
)

// A Policy is what a user demands of a query. The zero value demands nothing.
type Policy struct {
	// Protect has the tags that must not get out raw or unproven.
	Protect []dataset.Tag
	// Accept names the outputs whose unproven sources the user vouches for. It never excuses a raw one.
	Accept []string
}

// NewPolicy refuses a name that is not a tag.
func NewPolicy(protect, accept []string) (Policy, error) {
	policy := Policy{Accept: accept}
	for _, name := range protect {
		tag, err := dataset.ParseTag(name)
		if err != nil {
			return Policy{}, err
		}
		if !slices.Contains(policy.Protect, tag) {
			policy.Protect = append(policy.Protect, tag)
		}
	}
	return policy, nil
}

// A Violation is a transformer's failure to keep to a policy. It names fields, never a value.
type Violation struct{ Problems []string }

func (v *Violation) Error() string {
	const shown = 5
	text := strings.Join(v.Problems[:min(len(v.Problems), shown)], "; ")
	if more := len(v.Problems) - shown; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}

// Enforce returns a *Violation if the transformer breaks the policy, and another error if that cannot be told.
func (p Policy) Enforce(ctx context.Context, t *transform.Transformer) error {
	if len(p.Protect) == 0 {
		return nil
	}
	report, err := Check(ctx, t, p)
	if err == nil && len(report.Problems) > 0 {
		return &Violation{report.Problems}
	}
	return err
}

// problems gives at most one for each output.
func (p Policy) problems(ds *dataset.Dataset, outputs []TracedOutput) []string {
	problems := []string{}
	for _, tag := range p.Protect {
		if !slices.ContainsFunc(ds.Tags, func(t dataset.Tagging) bool { return t.Tag == tag }) {
			problems = append(problems, fmt.Sprintf("no field of %s has the tag %s, so nothing would be protected", ds.Name, tag))
		}
	}
	for _, out := range outputs {
		for _, status := range []Status{Raw, Unproven} {
			i := slices.IndexFunc(out.Sources, func(s Flow) bool { return s.Status == status && p.covers(s.Tag) })
			if i >= 0 {
				problems = append(problems, problem(out.Name, out.Sources[i]))
				break
			}
		}
	}
	return problems
}

func (p Policy) covers(tag dataset.Tag) bool {
	return slices.Contains(p.Protect, tag) || tag == anyTag && len(p.Protect) > 0
}

func problem(output string, s Flow) string {
	switch {
	case s.Tag == anyTag:
		return "* carries undeclared keys, which could hold anything: list the fields instead"
	case s.Status == Raw:
		return fmt.Sprintf("%s sends %s (%s) raw: %s", output, s.Field, s.Tag, remedy(s.Tag))
	case output == Conditions:
		return fmt.Sprintf("WHERE tests %s (%s), so a row's presence tells of it: accept WHERE if that is meant", s.Field, s.Tag)
	}
	return fmt.Sprintf("%s depends on %s (%s) through %s, which is unproven: %s, or accept it by name", output, s.Field, s.Tag, s.Via, remedy(s.Tag))
}

func remedy(tag dataset.Tag) string {
	var names []string
	for name, p := range protections {
		if slices.Contains(p.tags, tag) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return "use " + strings.Join(names, " or ")
}
