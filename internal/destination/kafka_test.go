package destination_test

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
)

// A broker is Kafka under test: kfake, or the real one.
type broker struct {
	*testing.T
	client *kgo.Client
	topic  string
	// mute, on kfake, has the broker go on working while its replies are lost.
	mute atomic.Bool
	fake *kfake.Cluster
	// repeats counts the messages whose key came before. They are not among the events.
	repeats int
}

// target makes a topic on the brokers at a URL, in which TOPIC stands for its name.
func (b *broker) target(address string) target {
	b.topic = "logs-" + rand.Text()
	address = strings.Replace(address, "TOPIC", b.topic, 1)
	c, err := kafkaconf.Parse(address, func(text string) ([]byte, error) { return []byte(text), nil })
	must(b.T, err)
	b.client, err = kgo.NewClient(c.Options(kgo.FetchMaxWait(50*time.Millisecond), kgo.MetadataMinAge(50*time.Millisecond))...)
	must(b.T, err)
	b.Cleanup(b.client.Close)
	b.create(b.topic, nil)

	var events []event
	keys := map[string]string{}
	return target{conf: address, traits: traits{opaque: true, dropsRepeats: true}, broker: b, events: func() []event {
		ends, err := kadm.NewClient(b.client).ListEndOffsets(b.Context(), b.topic)
		must(b.T, err)
		must(b.T, ends.Error())
		total := 0
		ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
		for b.client.AddConsumeTopics(b.topic); len(events)+b.repeats < total; {
			fetches := b.client.PollFetches(b.Context())
			must(b.T, fetches.Err())
			for _, message := range fetches.Records() {
				// A consumer that drops repeats by their header must lose nothing.
				row, key := string(message.Value)+"\n", string(message.Headers[0].Value)
				if earlier, seen := keys[key]; seen && earlier != row {
					b.Errorf("two rows have the key %s", key)
				} else if !seen {
					events = append(events, event{row: row})
					keys[key] = row
				} else {
					b.repeats++
				}
			}
		}
		return events
	}}
}

func (b *broker) create(topic string, configs map[string]*string) {
	admin := kadm.NewClient(b.client)
	_, err := admin.CreateTopic(b.Context(), 3, 1, configs, topic)
	must(b.T, err)
	// A real broker answers before it leads the partitions.
	for {
		if ends, err := admin.ListEndOffsets(b.Context(), topic); err == nil && ends.Error() == nil && len(ends[topic]) == 3 {
			return
		}
		must(b.T, b.Context().Err())
	}
}

type mutedListener struct {
	net.Listener
	mute *atomic.Bool
}

func (l mutedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return mutedConn{conn, l.mute}, err
}

type mutedConn struct {
	net.Conn
	mute *atomic.Bool
}

func (c mutedConn) Write(p []byte) (int, error) {
	if c.mute.Load() {
		c.Close()
	}
	return c.Conn.Write(p)
}

func kfakeTarget(secure bool) func(*testing.T) target {
	return func(t *testing.T) target {
		b := &broker{T: t}
		lender := httptest.NewTLSServer(nil)
		lender.Close()
		options := []kfake.Opt{kfake.NumBrokers(2), kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
			return mutedListener{listener, &b.mute}, err
		})}
		address := "kafka://HOSTS/TOPIC?tls=false"
		if secure {
			options = append(options, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}),
				kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "user", secret))
			authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
			address = "kafka://user:" + secret + "@HOSTS/TOPIC?tls-ca=" + url.QueryEscape(string(authority))
		}
		var err error
		b.fake, err = kfake.NewCluster(options...)
		must(t, err)
		t.Cleanup(b.fake.Close)
		target := b.target(strings.Replace(address, "HOSTS", strings.Join(b.fake.ListenAddrs(), ","), 1))
		target.outage = func() func() {
			b.mute.Store(true)
			return func() { b.mute.Store(false) }
		}
		return target
	}
}

// withConf runs steps with one part of the destination_conf changed.
func (tr *trial) withConf(old, changed string, steps func()) {
	original := tr.conf
	tr.conf = strings.Replace(original, old, changed, 1)
	tr.connect(nil)
	steps()
	tr.conf = original
	tr.connect(nil)
}

func TestKafkaFaultsOfSetUpDropNothing(t *testing.T) {
	failsWith := func(tr *trial, mention string) func() {
		return func() {
			if failure := tr.fails(destination.Setup, false); !strings.Contains(failure.Reason, mention) {
				tr.Errorf("got %q, want a mention of %s", failure.Reason, mention)
			}
		}
	}
	run(t, func(tr *trial) {
		tr.withConf("/logs-", "/none-", failsWith(tr, "UNKNOWN_TOPIC_OR_PARTITION"))
		if tr.broker.fake == nil {
			tr.broker.create("compacted"+tr.broker.topic, map[string]*string{"cleanup.policy": new("compact")})
			tr.withConf("/logs-", "/compactedlogs-", failsWith(tr, "INVALID_RECORD"))
		}
		if strings.Contains(tr.conf, secret) {
			// kfake would only hang up on a wrong password.
			var answered atomic.Bool
			tr.broker.fake.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
				tr.broker.fake.KeepControl()
				reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
				reply.ErrorCode, reply.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(secret)
				return reply, nil, !answered.Load()
			})
			tr.withConf(secret, "wrong-"+secret, failsWith(tr, "SASL_AUTHENTICATION_FAILED"))
			answered.Store(true)
			tr.withConf(tr.conf[strings.Index(tr.conf, "?"):], "", failsWith(tr, "certificate"))
		}
		tr.succeeds()
	}, fakeBrokers, realBrokers)
}

func TestKafkaSplitsToFitTheTopic(t *testing.T) {
	run(t, func(tr *trial) {
		limit := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("30000")}}
		_, err := kadm.NewClient(tr.broker.client).AlterTopicConfigs(tr.Context(), limit, tr.broker.topic)
		must(tr.T, err)
		// Row 7 is over the topic's limit, and row 200 over ours.
		tr.fill(300, func(i int) string {
			var text strings.Builder
			for range map[int]int{7: 2000, 200: 40_000}[i] + 20 {
				text.WriteString(rand.Text())
			}
			return text.String()
		})
		tr.succeeds(7, 200)
	}, fakeBrokers, realBrokers)
}

func TestKafkaReplyLostAfterTheWrite(t *testing.T) {
	run(t, func(tr *trial) {
		tr.connect(egress.New(egress.Timeouts{Stall: 3 * time.Second}))
		tr.broker.fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
			tr.broker.fake.DropControl()
			tr.broker.mute.Store(true)
			return nil, nil, false
		})
		tr.fails(destination.Unavailable, true)
		tr.broker.mute.Store(false)
		if len(tr.stored()) != len(tr.rows) {
			tr.Fatal("the broker did not get the first attempt")
		}
		tr.connect(nil)
		if tr.succeeds(); tr.broker.repeats != len(tr.rows) {
			tr.Errorf("%d rows came again under their first key", tr.broker.repeats)
		}
	}, fakeBrokers)
}

func TestKafkaURLs(t *testing.T) {
	for text, mention := range map[string]string{
		"kafka://a:9092":                        "TOPIC",
		"kafka://a/logs":                        "HOST:PORT",
		"kafka://a:9092,b/logs":                 "HOST:PORT",
		"kafka://a:9092/logs/more":              "TOPIC",
		"kafka://a:9092/logs?acks=0":            "parameters",
		"kafka://a:9092/logs?sasl=plain":        "USER:PASSWORD",
		"kafka://a:9092/l?max-request-bytes=10": "max-request-bytes",
		"kafka://a:9092/l?proxy=http://p:3128":  "proxy",
	} {
		if _, err := conf.Parse(text, conf.Options{}); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: got %v, want a mention of %s", text, err, mention)
		}
	}
	const want = "kafka://REDACTED@a:9092,[::1]:9093/logs?sasl=plain"
	if got := destination.Mask("kafka://user:" + secret + "@a:9092,[::1]:9093/logs?sasl=plain"); got != want {
		t.Errorf("masked as %s", got)
	}
}
