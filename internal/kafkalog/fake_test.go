//go:build !integration

package kafkalog

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func broker(t *testing.T) string {
	cluster := must(kfake.NewCluster(kfake.NumBrokers(3)))(t)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}
