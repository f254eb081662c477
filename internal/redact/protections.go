package redact

import (
	"slices"
	"strconv"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// A protection is what one function is known to do. It holds only with constant arguments.
type protection struct {
	tags []dataset.Tag
	// strong, unless nil, judges the arguments after the first.
	strong func(arguments []string) bool
	// after are the functions of one argument that may come first. They cannot move a value's secret part into what is kept.
	after []string
}

var protections = map[string]protection{
	"mask_ip": {
		tags:   []dataset.Tag{dataset.TagIP},
		strong: func(bits []string) bool { return len(bits) == 2 && atMost(bits[0], 24) && atMost(bits[1], 48) },
		after:  []string{"btrim"},
	},
	"pseudonym":       {tags: dataset.AllTags, after: []string{"btrim", "lower", "upper"}},
	"url_keep_params": {tags: []dataset.Tag{dataset.TagURL}},
}

// maxOperations is where the engine cuts a list short, so a list this long may not end as it seems to.
const maxOperations = 4

func atMost(number string, limit int) bool {
	n, err := strconv.Atoi(number)
	return err == nil && n <= limit
}

func protects(operations []*enginepb.Operation, tag dataset.Tag) bool {
	if len(operations) == 0 || len(operations) >= maxOperations {
		return false
	}
	earlier, last := operations[:len(operations)-1], operations[len(operations)-1]
	p := protections[last.GetName()]
	for _, op := range earlier {
		if !slices.Contains(p.after, op.GetName()) || !op.GetConstantArguments() || len(op.GetArguments()) > 0 {
			return false
		}
	}
	return slices.Contains(p.tags, tag) && last.GetConstantArguments() && (p.strong == nil || p.strong(last.GetArguments()))
}
