// Package kinesis delivers to Amazon Kinesis Data Streams. As from Logpush, each Kinesis record is
// many rows in gzip.
package kinesis

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

const (
	// These are compressed bytes, and the limits of a stream that has not had them raised.
	maxRecordBytes  = 1_000_000
	maxRequestBytes = 5_000_000
	// Small blocks are joined up to this size, which leaves a request far below its 500 records.
	joinedBytes = 100_000
)

var (
	streamName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	regionName = regexp.MustCompile(`^[a-z0-9-]+$`)
)

// classes has the only names that pass from a reply into an error.
var classes = map[string]destination.Class{
	"ProvisionedThroughputExceededException": destination.Throttled,
	"KMSThrottlingException":                 destination.Throttled,
	"LimitExceededException":                 destination.Throttled,
	"ThrottlingException":                    destination.Throttled,
	"InternalFailure":                        destination.Unavailable,
	"InternalFailureException":               destination.Unavailable,
	"AccessDeniedException":                  destination.Setup,
	"ExpiredTokenException":                  destination.Setup,
	"InvalidSignatureException":              destination.Setup,
	"ResourceNotFoundException":              destination.Setup,
	"UnrecognizedClientException":            destination.Setup,
}

type stream struct {
	info                   destination.Info
	name, region, endpoint string
	credentials            aws.CredentialsProvider
	client                 *egress.Client
}

// New returns the destination for a kinesis:// URL.
func New(u *url.URL, client *egress.Client) (destination.Destination, error) {
	p, err := bucket.Parameters(u, "region", "access-key-id", "secret-access-key",
		"sts-assume-role-arn", "sts-external-id", "endpoint", "sts-endpoint")
	if err != nil {
		return nil, err
	}
	s := &stream{name: u.Host, region: p["region"], client: client}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || !streamName.MatchString(s.name) || !regionName.MatchString(s.region) {
		return nil, errors.New("write kinesis://STREAM?region=REGION")
	}
	switch s.endpoint = "https://kinesis." + s.region + ".amazonaws.com"; {
	case p["endpoint"] != "":
		if s.endpoint, err = bucket.ParseEndpoint(p["endpoint"]); err != nil {
			return nil, err
		}
	case strings.HasPrefix(s.region, "cn-"):
		s.endpoint += ".cn"
	}
	s.info = destination.Info{
		Scheme: u.Scheme, Name: destination.Name(u), Identity: "kinesis:" + s.endpoint + "/" + s.name,
		Accepts: destination.AnyLines,
		Limits: destination.Limits{
			DefaultBytes: 5_000_000, DefaultRows: 100_000, MaxBytes: 100_000_000, MaxRows: 100_000_000, MaxConcurrency: 32,
		},
	}
	s.credentials, err = s.signAs(p)
	return s, err
}

func (s *stream) signAs(p map[string]string) (aws.CredentialsProvider, error) {
	keys, err := bucket.ParseAWSKeys(p)
	if err != nil {
		return nil, err
	}
	options := sts.Options{Region: s.region, Credentials: keys.Provider(s.region), HTTPClient: s.client, Retryer: aws.NopRetryer{}}
	if p["sts-assume-role-arn"] == "" {
		return options.Credentials, nil
	}
	if keys.AccessKeyID == "" {
		// Whoever sees this exchange with STS can get the role's credentials.
		if p["sts-endpoint"] != "" {
			return nil, errors.New("the server's own identity cannot be used with sts-endpoint: give keys")
		}
		if err := s.client.CheckIdentity(); err != nil {
			return nil, err
		}
	}
	if p["sts-endpoint"] != "" {
		endpoint, err := bucket.ParseEndpoint(p["sts-endpoint"])
		if err != nil {
			return nil, fmt.Errorf("sts-endpoint: %w", err)
		}
		options.BaseEndpoint = &endpoint
	}
	role := stscreds.NewAssumeRoleProvider(sts.New(options), p["sts-assume-role-arn"], func(o *stscreds.AssumeRoleOptions) {
		if o.RoleSessionName = "deliver"; p["sts-external-id"] != "" {
			o.ExternalID = aws.String(p["sts-external-id"])
		}
	})
	return aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }), nil
}

func (s *stream) Info() destination.Info { return s.info }

// A record is one entry of PutRecords.
type record struct {
	Data         []byte
	PartitionKey string
	rows         int
}

// records returns nil if the batch has to be split.
func records(b destination.Batch) (list []record) {
	id, total := b.ID(), 0
	for rest := b.Blocks; len(rest) > 0; {
		n, size := 1, len(rest[0].Data)
		for ; n < len(rest) && size+len(rest[n].Data) <= joinedBytes; n++ {
			size += len(rest[n].Data)
		}
		if total += size; size > maxRecordBytes || total > maxRequestBytes {
			return nil
		}
		joined := destination.Batch{Blocks: rest[:n]}
		data, _ := io.ReadAll(joined.Body().Reader()) // from memory
		list, rest = append(list, record{data, fmt.Sprintf("%s-%d", id, len(list)), joined.Rows()}), rest[n:]
	}
	return list
}

func (s *stream) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	list := records(b)
	if list == nil {
		return destination.Sent{}, destination.OverLimit()
	}
	text, _ := json.Marshal(map[string]any{"StreamName": s.name, "Records": list}) // strings and bytes cannot fail
	body := destination.NewBody([][]byte{text})
	req, err := egress.NewRequest(ctx, http.MethodPost, s.endpoint, body.Reader())
	if err == nil {
		req.Header.Set("Content-Type", "application/x-amz-json-1.1")
		req.Header.Set("X-Amz-Target", "Kinesis_20131202.PutRecords")
		err = s.sign(req, text)
	}
	if err != nil {
		return destination.Sent{}, &destination.Error{Class: destination.Setup, Reason: err.Error()}
	}
	reply, err := s.client.Exchange(req)
	if err != nil {
		return destination.Sent{}, classify(err, reply.Body)
	}
	if failure := judge(list, reply.Body); failure != nil {
		return body.Sent(""), failure
	}
	return body.Sent(""), nil
}

func (s *stream) sign(req *http.Request, body []byte) error {
	credentials, err := s.credentials.Retrieve(req.Context())
	if failure, ok := errors.AsType[*egress.Error](err); ok {
		return failure
	} else if err != nil {
		return errors.New("the role in sts-assume-role-arn could not be assumed")
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	return signer.NewSigner().SignHTTP(req.Context(), credentials, req, hash, "kinesis", s.region, time.Now())
}

// classify reads the failure of a whole request, which is HTTP 400 even when it is throttled.
func classify(err error, reply []byte) *destination.Error {
	e := destination.Classify(err)
	var fault struct {
		Type string `json:"__type"`
	}
	_ = json.Unmarshal(reply, &fault) // without a type, the status decides
	name := fault.Type[strings.LastIndexByte(fault.Type, '#')+1:]
	if class, ok := classes[name]; ok {
		e.Class, e.Reason = class, e.Reason+" ("+name+")"
	} else if e.Class == destination.Refused {
		e.Class = destination.Setup // Kinesis never reads the rows
	}
	return e
}

// judge finds the records that failed inside a success.
func judge(list []record, reply []byte) *destination.Error {
	var result struct{ Records []struct{ ErrorCode string } }
	if err := json.Unmarshal(reply, &result); err != nil || len(result.Records) != len(list) {
		return destination.Unreadable()
	}
	var failed []destination.RowError
	first, unknown := 0, false
	for i, entry := range result.Records {
		if entry.ErrorCode != "" {
			e := destination.RowError{Class: destination.Unavailable, Reason: "Kinesis failed a record"}
			if class, ok := classes[entry.ErrorCode]; ok {
				e.Class, e.Reason = class, e.Reason+" ("+entry.ErrorCode+")"
			}
			unknown = unknown || e.Class == destination.Unavailable
			for e.Row = first; e.Row < first+list[i].rows; e.Row++ {
				failed = append(failed, e)
			}
		}
		first += list[i].rows
	}
	return destination.SomeFailed(failed, unknown)
}
