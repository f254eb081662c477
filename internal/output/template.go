package output

import (
	"errors"
	"fmt"
	"strings"
	"text/template/parse"

	"github.com/deliver-logs/deliver/internal/encode"
)

// parseTemplate reads the part of Go's template language that Logpush has. Nothing is ever executed.
func parseTemplate(text string) ([]encode.Token, error) {
	tree := parse.New("record_template")
	tree.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "template: record_template:"))
	}
	const allowed = `a template may have only text, {{ .Field }}, {{ "text" }} and comments`
	if len(trees) != 1 || trees[tree.Name] != tree {
		return nil, errors.New(allowed)
	}
	tokens := []encode.Token{}
	for _, node := range tree.Root.Nodes {
		switch operand := soleOperand(node).(type) {
		case *parse.TextNode:
			tokens = append(tokens, encode.Token{Text: string(operand.Text)})
		case *parse.StringNode:
			tokens = append(tokens, encode.Token{Text: operand.Text})
		case *parse.FieldNode:
			tokens = append(tokens, encode.Token{Field: strings.Join(operand.Ident, ".")})
		default:
			return nil, fmt.Errorf("%s, not %.40s", allowed, node)
		}
	}
	return tokens, nil
}

// soleOperand returns what an action such as {{ .Field }} holds, or any other node as it is.
func soleOperand(node parse.Node) parse.Node {
	if action, ok := node.(*parse.ActionNode); ok && len(action.Pipe.Decl) == 0 && len(action.Pipe.Cmds) == 1 {
		if operands := action.Pipe.Cmds[0].Args; len(operands) == 1 {
			return operands[0]
		}
	}
	return node
}
