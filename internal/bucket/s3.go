package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	transfertypes "github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deliver-logs/deliver/internal/egress"
)

// An S3Error is a failed request to an S3 store.
type S3Error struct {
	// Code is S3's name for the error, if it is one of shownCodes.
	Code    string
	Request *egress.Error
}

func (e *S3Error) Error() string {
	if e.Code == "" {
		return e.Request.Error()
	}
	return e.Request.Error() + " (" + e.Code + ")"
}

func (e *S3Error) Unwrap() error { return e.Request }

// shownCodes are the only text that passes from a reply into an error.
var shownCodes = map[string]bool{
	"AccessDenied": true, "AccountProblem": true, "AllAccessDisabled": true, "AuthorizationHeaderMalformed": true,
	"BadDigest": true, "EntityTooLarge": true, "ExpiredToken": true, "IncompleteBody": true, "InternalError": true,
	"InvalidAccessKeyId": true, "InvalidArgument": true, "InvalidBucketName": true, "InvalidRequest": true,
	"InvalidToken": true, "KeyTooLongError": true, "NoSuchBucket": true, "NoSuchKey": true, "NotImplemented": true,
	"PermanentRedirect": true, "RequestTimeTooSkewed": true, "RequestTimeout": true, "ServiceUnavailable": true,
	"SignatureDoesNotMatch": true, "SlowDown": true, "TemporaryRedirect": true,
}

// S3 is a Bucket in Amazon S3 or a store that speaks its protocol. A failed request is an *S3Error.
type S3 struct {
	cfg    S3Config
	client func() *s3.Client
}

// NewS3 contacts nothing.
func NewS3(cfg S3Config) *S3 {
	return &S3{cfg: cfg, client: sync.OnceValue(func() *s3.Client { return newClient(cfg) })}
}

func newClient(cfg S3Config) *s3.Client {
	options := s3.Options{
		Region:      cfg.Region,
		Credentials: cfg.Provider(cfg.Region),
		HTTPClient:  egress.Default,
		Logger:      logging.Nop{},
		// Many compatible stores lack the trailing checksums that the SDK would add, and 100-continue.
		RequestChecksumCalculation:   aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation:   aws.ResponseChecksumValidationWhenRequired,
		ContinueHeaderThresholdBytes: -1,
	}
	if cfg.Endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle = &cfg.Endpoint, true
	}
	if cfg.Client != nil {
		options.HTTPClient = cfg.Client
	}
	if cfg.NoRetry {
		options.Retryer = aws.NopRetryer{}
	}
	return s3.New(options)
}

// Put implements Bucket. A body that can seek goes in one request; any other is sent in parts as it is read.
func (b *S3) Put(ctx context.Context, key string, body io.Reader) error {
	if err := checkKey(key); err != nil {
		return err
	}
	var encryption types.ServerSideEncryption
	if b.cfg.Encrypt {
		encryption = types.ServerSideEncryptionAes256
	}
	if _, ok := body.(io.Seeker); ok {
		_, err := b.client().PutObject(ctx, &s3.PutObjectInput{
			Bucket: &b.cfg.Bucket, Key: b.key(key), Body: body, ServerSideEncryption: encryption,
			ContentType: aws.String(ContentType(key)),
		})
		return s3Error(err)
	}
	source := &watchedReader{Reader: body}
	_, err := transfermanager.New(b.client(), func(o *transfermanager.Options) {
		o.Concurrency = 1
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}).UploadObject(ctx, &transfermanager.UploadObjectInput{
		Bucket: &b.cfg.Bucket, Key: b.key(key), Body: source,
		ServerSideEncryption: transfertypes.ServerSideEncryption(encryption),
	})
	if source.err != nil {
		return source.err
	}
	return s3Error(err)
}

// A watchedReader keeps the source's error apart from the store's.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		// Replaced, so that the uploader cannot take io.ErrUnexpectedEOF for a short last part.
		r.err = err
		return n, errors.New("the source failed")
	}
	return n, err
}

// Get implements Bucket.
func (b *S3) Get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	input := &s3.GetObjectInput{Bucket: &b.cfg.Bucket, Key: b.key(key)}
	if r != (Range{}) {
		last := ""
		if r.Length > 0 {
			last = strconv.FormatInt(r.Offset+r.Length-1, 10)
		}
		input.Range = aws.String(fmt.Sprintf("bytes=%d-%s", r.Offset, last))
	}
	output, err := b.client().GetObject(ctx, input)
	if err == nil {
		return output.Body, nil
	}
	failure := explainS3(err)
	switch {
	case failure.Code == "NoSuchKey":
		return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
	case failure.Request.Status == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, nil
	}
	return nil, failure
}

// Delete implements Bucket.
func (b *S3) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	_, err := b.client().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.cfg.Bucket, Key: b.key(key)})
	return s3Error(err)
}

func (b *S3) key(key string) *string { return aws.String(path.Join(b.cfg.Prefix, key)) }

func s3Error(err error) error {
	if err == nil {
		return nil
	}
	return explainS3(err)
}

// explainS3 drops the SDK's message, which quotes the reply.
func explainS3(err error) *S3Error {
	if failure, ok := errors.AsType[*egress.Error](err); ok {
		return &S3Error{Request: failure}
	}
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || reply.HTTPStatusCode() < 300 {
		return &S3Error{Request: &egress.Error{Reason: "the S3 request did not complete", Unanswered: true}}
	}
	failure := &S3Error{Request: egress.StatusError(reply.Response.Response)}
	if api, ok := errors.AsType[smithy.APIError](err); ok && shownCodes[api.ErrorCode()] {
		failure.Code = api.ErrorCode()
	}
	return failure
}
