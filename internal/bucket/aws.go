package bucket

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"

	"github.com/deliver-logs/deliver/internal/egress"
)

// AWSKeys sign requests. Without them the AWS SDK's default chain finds the credentials.
type AWSKeys struct{ AccessKeyID, SecretAccessKey string }

// ParseAWSKeys reads the parameters access-key-id and secret-access-key.
func ParseAWSKeys(parameters map[string]string) (AWSKeys, error) {
	// A key has no spaces, so each is a "+" that was not escaped.
	keys := AWSKeys{parameters["access-key-id"], strings.ReplaceAll(parameters["secret-access-key"], " ", "+")}
	if (keys.AccessKeyID == "") != (keys.SecretAccessKey == "") {
		return keys, errors.New("give both access-key-id and secret-access-key, or neither")
	}
	return keys, nil
}

// Provider contacts nothing until it is asked. The default chain uses the SDK's own HTTP client,
// since an instance's credentials are at an address that ours refuses.
func (k AWSKeys) Provider(region string) aws.CredentialsProvider {
	if k.AccessKeyID != "" {
		return credentials.NewStaticCredentialsProvider(k.AccessKeyID, k.SecretAccessKey, "")
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		var found aws.Credentials
		sdk, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithLogger(logging.Nop{}))
		if err == nil {
			found, err = sdk.Credentials.Retrieve(ctx)
		}
		if err != nil {
			const reason = "found no AWS credentials; give access-key-id and secret-access-key, or give this process a role"
			return found, &egress.Error{Reason: reason, Misconfigured: true}
		}
		return found, nil
	}))
}
