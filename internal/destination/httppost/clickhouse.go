package httppost

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

var (
	tablePath     = regexp.MustCompile(`^/(?:([\w-]+)[./])?([\w-]+)/?$`)
	exceptionCode = regexp.MustCompile(`Code: (\d+)\. DB::`)
)

// clickHouseDefaults are settings that a parameter can change.
var clickHouseDefaults = map[string]string{
	"date_time_input_format": "best_effort",
	// Otherwise a field with no column is dropped in silence.
	"input_format_skip_unknown_fields": "0",
	"async_insert":                     "0",
}

// clickHouseFaults has the exception codes whose HTTP status misleads.
var clickHouseFaults = map[int]struct {
	name  string
	class destination.Class
}{
	8: {"THERE_IS_NO_COLUMN", destination.Setup}, 16: {"NO_SUCH_COLUMN_IN_TABLE", destination.Setup},
	36: {"BAD_ARGUMENTS", destination.Setup}, 62: {"SYNTAX_ERROR", destination.Setup},
	60: {"UNKNOWN_TABLE", destination.Setup}, 81: {"UNKNOWN_DATABASE", destination.Setup},
	115: {"UNKNOWN_SETTING", destination.Setup}, 164: {"READONLY", destination.Setup},
	497: {"ACCESS_DENIED", destination.Setup},

	202: {"TOO_MANY_SIMULTANEOUS_QUERIES", destination.Throttled}, 241: {"MEMORY_LIMIT_EXCEEDED", destination.Throttled},
	252: {"TOO_MANY_PARTS", destination.Throttled},

	69: {"ARGUMENT_OUT_OF_BOUND", destination.Refused}, 70: {"CANNOT_CONVERT_TYPE", destination.Refused},
	117: {"INCORRECT_DATA, such as a field with no column", destination.Refused},
	130: {"CANNOT_READ_ARRAY_FROM_TEXT", destination.Refused}, 131: {"TOO_LARGE_STRING_SIZE", destination.Refused},
	349: {"CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN", destination.Refused}, 407: {"DECIMAL_OVERFLOW", destination.Refused},
	467: {"CANNOT_PARSE_BOOL", destination.Refused}, 469: {"VIOLATED_CONSTRAINT", destination.Refused},
	691: {"UNKNOWN_ELEMENT_OF_ENUM", destination.Refused},
}

func prepareClickHouse(e *endpoint) error {
	names := tablePath.FindStringSubmatch(e.url.Path)
	if names == nil {
		return errors.New("the path must be /TABLE or /DATABASE/TABLE, in letters, digits, _ and -")
	}
	table := strings.TrimPrefix("`"+names[1]+"`.`"+names[2]+"`", "``.")
	query := e.url.Query()
	for name, value := range clickHouseDefaults {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	for name, value := range map[string]string{
		"query": "INSERT INTO " + table + " FORMAT JSONEachRow", "insert_deduplication_token": "",
		"wait_end_of_query": "1", "wait_for_async_insert": "1",
	} {
		if query.Has(name) {
			return fmt.Errorf("%s cannot be set", name)
		}
		if value != "" {
			query.Set(name, value)
		}
	}
	e.url.Path, e.url.RawQuery = "/", query.Encode()
	e.address = func(u *url.URL, b destination.Batch) {
		// The token stands for the content too: other rows under the same one would be dropped.
		token := sha256.Sum256([]byte(b.Origin + b.Key))
		u.RawQuery += fmt.Sprintf("&insert_deduplication_token=%x", token[:16])
	}
	return nil
}

func judgeClickHouse(_ context.Context, _ destination.Batch, reply egress.Reply, failure *destination.Error) *destination.Error {
	text := reply.Header.Get("X-ClickHouse-Exception-Code")
	if found := exceptionCode.FindSubmatch(reply.Body); text == "" && found != nil {
		text = string(found[1]) // an exception can follow a 200
	}
	code, err := strconv.Atoi(text)
	if err != nil {
		return failure
	}
	if failure == nil {
		failure = &destination.Error{Class: destination.Unavailable, Reason: "the insert failed", MayHaveArrived: true}
	}
	detail := ""
	if fault, ok := clickHouseFaults[code]; ok {
		failure.Class, detail = fault.class, ": "+fault.name
	}
	failure.Reason += fmt.Sprintf(" (ClickHouse code %d%s)", code, detail)
	return failure
}
