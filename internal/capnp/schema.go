package capnp

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// MaxFields is as many as there are numbers for.
const MaxFields = (math.MaxUint16 - 1) / unionMembers

const schemaHead = `# Records of the dataset %s. Fields added at the end of its specification leave these as they are.
@%#x;

const fingerprint :UInt64 = %d;

struct %s {
  # Set this to the constant above. A record without it is held.
  fingerprint @0 :UInt64;

  # Timestamps are nanoseconds since 1970. Objects are JSON.
`

// Schema returns a dataset's schema file.
func Schema(ds *dataset.Dataset) ([]byte, error) {
	if len(ds.Fields) > MaxFields {
		return nil, fmt.Errorf("dataset %s has %d fields; a Cap'n Proto schema has room for %d", ds.Name, len(ds.Fields), MaxFields)
	}
	text := fmt.Appendf(nil, schemaHead, ds.Name, hash([]byte("deliver dataset "+ds.Name)), NewLayout(ds).Fingerprint, StructName(ds))
	for i, name := range FieldNames(ds) {
		field, number := ds.Fields[i], 1+unionMembers*i
		text = fmt.Appendf(text, "  %s :union { absent @%d :Void; value @%d :%s; null @%d :Void; }  # %+q, %s\n",
			name, number+Absent, number+Value, typeName(field.Type), number+Null, field.Name, field.Type)
	}
	return append(text, "}\n"...), nil
}

func typeName(t dataset.Type) string {
	if item, isArray := t.Elem(); isArray {
		return "List(" + typeName(item) + ")"
	}
	switch t {
	case dataset.Int, dataset.Timestamp:
		return "Int64"
	case dataset.Float:
		return "Float64"
	case dataset.Bool:
		return "Bool"
	default:
		return "Text"
	}
}

// StructName names the root struct. The suffix keeps it from hiding a type such as Text.
func StructName(ds *dataset.Dataset) string {
	name := identifier(ds.Name)
	return strings.ToUpper(name[:1]) + name[1:] + "Record"
}

// FieldNames returns the fields' names in the schema. Of two that come out alike, the later gets a number.
func FieldNames(ds *dataset.Dataset) []string {
	names := make([]string, len(ds.Fields))
	uses := map[string]int{"fingerprint": 1, "union": 1}
	for i, field := range ds.Fields {
		stem := identifier(field.Name)
		for names[i] = stem; uses[names[i]] > 0; names[i] = stem + strconv.Itoa(uses[stem]) {
			uses[stem]++
		}
		uses[names[i]] = 1
	}
	return names
}

var (
	nameParts = regexp.MustCompile(`[A-Za-z0-9]+`)
	// The last capital before a small letter belongs to the next word, as in "WAFAttackScore".
	leadingCapitals = regexp.MustCompile(`^([A-Z]+)([A-Z][a-z])|^([A-Z]+)`)
)

// identifier follows the compiler's rule: letters and digits only, starting with a small letter.
func identifier(name string) (id string) {
	for _, part := range nameParts.FindAllString(name, -1) {
		id += strings.ToUpper(part[:1]) + part[1:]
	}
	m := leadingCapitals.FindStringSubmatch(id)
	if m == nil {
		return "field" + id
	}
	capitals := m[1] + m[3]
	return strings.ToLower(capitals) + id[len(capitals):]
}
