package httppost

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

var indexName = regexp.MustCompile(`^[^A-Z\\/*?"<>| ,#:_+-][^A-Z\\/*?"<>| ,#:]*$`)

// bulkFaults are the only error types that pass from a reply into a reason. Those that are true
// are the index's fault, whatever the item's status.
var bulkFaults = map[string]bool{
	"cluster_block_exception": true, "index_closed_exception": true, "index_not_found_exception": true,
	"invalid_index_name_exception": true, "security_exception": true, "validation_exception": true,
	"circuit_breaking_exception": false, "document_parsing_exception": false, "es_rejected_execution_exception": false,
	"illegal_argument_exception": false, "mapper_parsing_exception": false, "rejected_execution_exception": false,
	"strict_dynamic_mapping_exception": false, "unavailable_shards_exception": false,
}

// setupReasons begin the faults of the set-up that have the same type as those of a document.
var setupReasons = regexp.MustCompile(`^(pipeline with id \[|no write index is defined|Validation Failed: )`)

func prepareBulk(e *endpoint) error {
	prefix, index := path.Split(strings.TrimSuffix(strings.TrimSuffix(e.url.Path, "/"), "/_bulk"))
	if err := destination.CheckPlaceholders(index); err != nil {
		return err
	}
	if !indexName.MatchString(destination.Expand(index, destination.Batch{Dataset: "x"})) || strings.Trim(index, ".") == "" {
		return errors.New("the path must end in the name of an index or data stream, in lower case")
	}
	query := e.url.Query()
	// Whole replies are as large as requests.
	query.Set("filter_path", "errors,items.*.status,items.*.failure_store,items.*.error.type,items.*.error.reason")
	e.url.RawQuery = query.Encode()
	e.address = func(u *url.URL, b destination.Batch) {
		u.Path = prefix + strings.ToLower(destination.Expand(index, b)) + "/_bulk"
	}
	return nil
}

// frameBulk names each document by its place in the part, which no split or retry changes.
func frameBulk(dst []byte, spill spiller, b destination.Batch) []byte {
	action, places := `{"create":{"_id":"`+cmp.Or(b.Origin, b.ID())+"-", b.Places()
	for i, row := range b.Lines() {
		dst = append(strconv.AppendInt(append(spill(dst), action...), int64(places[i]), 10), "\"}}\n"...)
		dst = appendStamped(dst, row.Text, bulkTime, func(dst []byte) []byte {
			return append(time.Unix(0, row.Time).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
		})
		dst = append(dst, '\n')
	}
	return dst
}

func judgeBulk(_ context.Context, b destination.Batch, reply egress.Reply, failure *destination.Error) *destination.Error {
	if failure != nil {
		// The cluster refuses documents one by one, so what it refuses here is the request's form.
		if failure.Class == destination.Refused && gjson.GetBytes(reply.Body, "error.type").Exists() {
			failure.Class, failure.Reason = destination.Setup, failure.Reason+": check the destination's parameters"
		}
		return failure
	}
	if gjson.GetBytes(reply.Body, "errors").Type == gjson.False && !bytes.Contains(reply.Body, []byte(`"failure_store"`)) {
		return nil
	}
	items := gjson.GetBytes(reply.Body, "items.#.create").Array()
	if len(items) != b.Rows() {
		return destination.Unreadable()
	}
	var failed []destination.RowError
	unknown := false
	for i, item := range items {
		if e := judgeDocument(item); e != nil {
			unknown = unknown || e.Class == destination.Unavailable
			failed = append(failed, destination.RowError{Row: i, Class: e.Class, Reason: e.Reason})
		}
	}
	return destination.SomeFailed(failed, unknown)
}

func judgeDocument(item gjson.Result) *destination.Error {
	status, kind := int(item.Get("status").Int()), item.Get("error.type").Str
	switch {
	case item.Get("failure_store").Str == "used":
		return &destination.Error{Class: destination.Refused, Reason: "a document went to the data stream's failure store"}
	case status/100 == 2, status == http.StatusConflict: // an earlier attempt stored it
		return nil
	}
	e := destination.Classify(&egress.Error{Status: status, Reason: fmt.Sprintf("a document got status %d", status)})
	setup, known := bulkFaults[kind]
	if known {
		e.Reason += " (" + kind + ")"
	}
	if setupReasons.MatchString(item.Get("error.reason").Str) {
		setup, e.Reason = true, e.Reason+": check the pipeline, the alias and the cluster's limit of shards"
	}
	if setup && e.Class == destination.Refused {
		e.Class = destination.Setup
	}
	return e
}
