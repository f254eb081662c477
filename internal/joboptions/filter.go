package joboptions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
)

// A filter's limits.
const (
	maxFilterBytes  = 64 << 10
	maxFilterValues = 4096
	maxFilterDepth  = 32
)

// A Filter is a SQL condition. Its text has only the dataset's own names and placeholders.
type Filter struct {
	SQL string
	// Values are those of $1, $2 and so on: each a string, int64, float64 or bool.
	Values []any
}

type filterNode struct {
	And      []filterNode    `json:"and"`
	Or       []filterNode    `json:"or"`
	Key      string          `json:"key"`
	Operator string          `json:"operator"`
	Value    json.RawMessage `json:"value"`
}

type operator struct {
	pattern   string // takes the column and the value
	types     []dataset.Type
	negatable bool
}

var (
	ordered  = []dataset.Type{dataset.Int, dataset.Float, dataset.Timestamp}
	textual  = []dataset.Type{dataset.String}
	listable = slices.Concat(ordered, textual)

	operators = map[string]operator{
		"eq":         {"%s = %s", slices.Concat(listable, []dataset.Type{dataset.Bool}), true},
		"lt":         {"%s < %s", ordered, false},
		"leq":        {"%s <= %s", ordered, false},
		"gt":         {"%s > %s", ordered, false},
		"geq":        {"%s >= %s", ordered, false},
		"startsWith": {"starts_with(%s, %s)", textual, true},
		"endsWith":   {"ends_with(%s, %s)", textual, true},
		"in":         {"%s IN (%s)", listable, true},
		"contains": {"contains(%s, %s)", []dataset.Type{
			dataset.String, dataset.StringArray, dataset.IntArray, dataset.FloatArray, dataset.BoolArray,
		}, true},
	}
)

// ParseFilter translates a job's filter. No error quotes a value.
func ParseFilter(text string, ds *dataset.Dataset) (Filter, error) {
	if len(text) > maxFilterBytes {
		return Filter{}, fmt.Errorf("it is over %d bytes", maxFilterBytes)
	}
	var root struct {
		Where *filterNode `json:"where"`
	}
	if !json.Valid([]byte(text)) {
		return Filter{}, errors.New("it is not valid JSON")
	}
	// encoding/json would keep only the last, and so let through records that the first was to stop.
	if !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return Filter{}, errors.New(`an object has a key twice: join conditions with one "and" or "or"`)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&root)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return Filter{}, fmt.Errorf("%s has the wrong type", wrong.Field)
	} else if err != nil && !ok {
		return Filter{}, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if root.Where == nil {
		return Filter{}, errors.New(`it must be an object with the key "where"`)
	}
	t := translator{dataset: ds}
	sql, err := t.node(*root.Where, "where", 1)
	return Filter{SQL: sql, Values: t.values}, err
}

type translator struct {
	dataset *dataset.Dataset
	values  []any
}

func (t *translator) node(n filterNode, path string, depth int) (string, error) {
	isLeaf := n.Key != "" || n.Operator != "" || n.Value != nil
	switch {
	case depth > maxFilterDepth:
		return "", fmt.Errorf("it is nested deeper than %d", maxFilterDepth)
	case isLeaf && n.And == nil && n.Or == nil:
		sql, err := t.leaf(n)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		return sql, nil
	case !isLeaf && len(n.And) > 0 && n.Or == nil:
		return t.group("and", n.And, path, depth)
	case !isLeaf && len(n.Or) > 0 && n.And == nil:
		return t.group("or", n.Or, path, depth)
	}
	return "", fmt.Errorf(`%s must have one of: a list in "and", a list in "or", or "key", "operator" and "value"`, path)
}

func (t *translator) group(word string, nodes []filterNode, path string, depth int) (_ string, err error) {
	terms := make([]string, len(nodes))
	for i, n := range nodes {
		if terms[i], err = t.node(n, fmt.Sprintf("%s.%s[%d]", path, word, i), depth+1); err != nil {
			return "", err
		}
	}
	return "(" + strings.Join(terms, " "+word+" ") + ")", nil
}

func (t *translator) leaf(n filterNode) (string, error) {
	field, ok := t.dataset.Field(n.Key)
	if !ok {
		return "", t.dataset.UnknownField(n.Key)
	}
	name, negated := strings.CutPrefix(n.Operator, "!")
	op, ok := operators[name]
	if !ok || negated && !op.negatable {
		return "", fmt.Errorf("unknown operator %q: use lt, leq, gt, geq, or with or without ! eq, in, contains, startsWith, endsWith", n.Operator)
	}
	if !slices.Contains(op.types, field.Type) {
		return "", fmt.Errorf("%s does not apply to %s, whose type is %s", n.Operator, field.Name, field.Type)
	}
	valueType := field.Type
	if element, isArray := field.Type.Elem(); isArray {
		valueType, op.pattern = element, "array_has(%s, %s)"
	}
	values := []json.RawMessage{n.Value}
	if name == "in" {
		if values = nil; json.Unmarshal(n.Value, &values) != nil || len(values) == 0 {
			return "", fmt.Errorf("%s needs an array with at least one value", n.Operator)
		}
	}
	placeholders := make([]string, len(values))
	for i, raw := range values {
		value, ok := parseValue(raw, valueType)
		if !ok {
			return "", fmt.Errorf("%s needs a value of type %s", field.Name, valueType)
		}
		if t.values = append(t.values, value); len(t.values) > maxFilterValues {
			return "", fmt.Errorf("the filter has over %d values", maxFilterValues)
		}
		placeholders[i] = "$" + strconv.Itoa(len(t.values))
	}
	sql := fmt.Sprintf(op.pattern, QuoteName(field.Name), strings.Join(placeholders, ", "))
	if negated {
		// With NOT, a record that lacks the field would match neither an operator nor its opposite.
		return "((" + sql + ") IS NOT TRUE)", nil
	}
	return sql, nil
}

// parseValue takes numbers and booleans bare or in quotes, since Cloudflare's examples have both.
func parseValue(raw json.RawMessage, want dataset.Type) (any, bool) {
	text := string(raw)
	isString := bytes.HasPrefix(raw, []byte(`"`)) && json.Unmarshal(raw, &text) == nil
	switch want {
	case dataset.Int:
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	case dataset.Float:
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	case dataset.Bool:
		return text == "true", text == "true" || text == "false"
	case dataset.Timestamp:
		return decode.ParseTime([]byte(text))
	default:
		return text, isString
	}
}

// QuoteName writes a dataset's or a field's name for SQL.
func QuoteName(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
