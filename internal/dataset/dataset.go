// Package dataset describes kinds of log record: their fields, types and Arrow schemas.
// A schema always comes from a specification, never from a batch.
package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Type is the declared type of a field.
type Type uint8

// The types of a specification. Object is any JSON value.
const (
	String Type = iota
	Int
	Float
	Bool
	Timestamp
	Object
	StringArray
	IntArray
	FloatArray
	BoolArray
	ObjectArray
)

var typeNames = []string{
	String: "string", Int: "int", Float: "float", Bool: "bool", Timestamp: "timestamp", Object: "object",
	StringArray: "array<string>", IntArray: "array<int>", FloatArray: "array<float>",
	BoolArray: "array<bool>", ObjectArray: "array<object>",
}

// String returns the type as a specification spells it.
func (t Type) String() string { return typeNames[t] }

// Elem returns the element type of an array type, and false for any other.
func (t Type) Elem() (Type, bool) {
	switch t {
	case StringArray:
		return String, true
	case IntArray:
		return Int, true
	case FloatArray:
		return Float, true
	case BoolArray:
		return Bool, true
	case ObjectArray:
		return Object, true
	default:
		return 0, false
	}
}

// Scope is a level at which a job may read a dataset.
type Scope string

// The scopes of the Logpush API.
const (
	Zone    Scope = "zone"
	Account Scope = "account"
)

// Field is one top-level key of a record.
type Field struct {
	Name string
	Type Type
}

// Dataset is a resolved specification. One from a Catalog is shared: do not change it.
type Dataset struct {
	Name string
	// TimeField names a Timestamp field or an Int one (a number since 1970), or
	// is empty when the records have no time.
	TimeField string
	// RecordsPath is the dotted path of the array of records inside a wrapper, if any.
	RecordsPath string
	// Scopes is empty when the specification sets no limit.
	Scopes []Scope
	// Fields are in the order of the specification, inherited ones first.
	Fields []Field
	// Tags are in the order of AllTags, and then of the specification.
	Tags []Tagging
}

// InScope reports whether jobs of the scope may read the dataset.
func (d *Dataset) InScope(s Scope) bool {
	return len(d.Scopes) == 0 || slices.Contains(d.Scopes, s)
}

// Field finds a field by name, in any letter case.
func (d *Dataset) Field(name string) (Field, bool) {
	i := slices.IndexFunc(d.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return Field{}, false
	}
	return d.Fields[i], true
}

// Schema returns the Arrow schema of all the fields.
func (d *Dataset) Schema() *arrow.Schema {
	fields := make([]arrow.Field, len(d.Fields))
	for i, f := range d.Fields {
		fields[i] = f.Arrow()
	}
	return arrow.NewSchema(fields, nil)
}

// Arrow's canonical marking of a text column that holds JSON.
const (
	extensionKey  = "ARROW:extension:name"
	jsonExtension = "arrow.json"
)

// Arrow returns the field as a nullable Arrow field. Timestamps are nanoseconds with no zone,
// and an object is text marked as JSON.
func (f Field) Arrow() arrow.Field {
	out := arrow.Field{Name: f.Name, Nullable: true}
	switch f.Type {
	case String:
		out.Type = arrow.BinaryTypes.String
	case Int:
		out.Type = arrow.PrimitiveTypes.Int64
	case Float:
		out.Type = arrow.PrimitiveTypes.Float64
	case Bool:
		out.Type = arrow.FixedWidthTypes.Boolean
	case Timestamp:
		out.Type = &arrow.TimestampType{Unit: arrow.Nanosecond}
	case Object:
		out.Type = arrow.BinaryTypes.String
		out.Metadata = arrow.NewMetadata([]string{extensionKey}, []string{jsonExtension})
	default:
		elem, _ := f.Type.Elem()
		out.Type = arrow.ListOfField(Field{Name: "item", Type: elem}.Arrow())
	}
	return out
}

// IsJSON reports whether an Arrow field holds JSON text. Arrow's IPC reader turns the marking
// into an extension type when one is registered, so both forms count.
func IsJSON(f arrow.Field) bool {
	if ext, ok := f.Type.(arrow.ExtensionType); ok {
		return ext.ExtensionName() == jsonExtension
	}
	name, _ := f.Metadata.GetValue(extensionKey)
	return name == jsonExtension
}

// Fold maps names that differ only by letter case to one string.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// CheckName refuses a dataset name that could not serve as a SQL table, a folder and a URL segment.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a dataset: use 1 to 64 letters, digits and underscores, not starting with a digit", name)
	}
	return nil
}

// CheckRecordsPath refuses a path with an empty key.
func CheckRecordsPath(path string) error {
	if slices.Contains(strings.Split(path, "."), "") {
		return errors.New("records_path must be a key, or keys joined by dots")
	}
	return nil
}
