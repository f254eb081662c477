package api

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
	"github.com/deliver-logs/deliver/internal/store"
)

// probeTimeout bounds the one attempt to reach a destination.
const probeTimeout = 20 * time.Second

func (a *API) validationRoutes() {
	const under = "POST /logpush/"
	inBothScopes(a, route{"validate-destination", under + "validate/destination", store.RoleAdmin, "Send a test record to a destination"}, a.validateDestination)
	inBothScopes(a, route{"destination-exists", under + "validate/destination/exists", store.RoleRead, "Say whether a job uses a destination"}, a.destinationExists)
	inBothScopes(a, route{"validate-origin", under + "validate/origin", store.RoleRead, "Check logpull_options"}, a.validateOrigin)
	inBothScopes(a, route{"send-challenge", under + "ownership", store.RoleAdmin, "Send an ownership challenge to a destination"}, a.sendChallenge)
	inBothScopes(a, route{"validate-challenge", under + "ownership/validate", store.RoleAdmin, "Check an ownership challenge"}, harmless(a.validateChallenge))

	register(a, zonePath, route{"list-edge-jobs", "GET /logpush/edge/jobs", store.RoleRead, "Not supported"}, refuseEdgeJobs)
	register(a, zonePath, route{"create-edge-job", under + "edge/jobs", store.RoleRead, "Not supported"}, refuseEdgeJobs)
}

type neverGiven struct{}

func refuseEdgeJobs(context.Context, *struct{ Scope }) (*neverGiven, error) {
	return nil, failf(http.StatusBadRequest, "edge jobs (Instant Logs) are not supported: to watch a job's output, use `deliver tail`")
}

// DestinationBody names a destination apart from any job.
type DestinationBody struct {
	DestinationConf string `json:"destination_conf" maxLength:"4096"`
}

type destinationInput struct {
	Scope
	Body DestinationBody
}

// Validity is the verdict of a call that succeeds either way.
type Validity struct {
	Valid   bool   `json:"valid"`
	Message string `json:"message"`
}

func validityOf(err error) Validity {
	if err != nil {
		return Validity{Message: err.Error()}
	}
	return Validity{Valid: true}
}

// probe makes one attempt to send a row or, to an object store, a file. Its errors hold no secret.
func (a *API) probe(ctx context.Context, to, row, filename string, file [][]byte) (destination.Sent, error) {
	dest, err := conf.Parse(to, a.Destinations)
	if err != nil {
		return destination.Sent{}, err
	}
	now, info := time.Now(), dest.Info()
	currentCall(ctx).object = "destination " + info.Name
	batch := destination.Batch{Key: rand.Text(), Start: now, End: now, Dataset: "test"}
	batch.Origin = batch.ID()
	if info.Accepts == destination.AnyFile {
		batch.Name, batch.File = filename, file
	} else {
		batch.Blocks, batch.Spans = []destination.Block{destination.NewBlock(info.Encoding, []byte(row+"\n"), 1)}, [][2]int{{0, 1}}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return dest.Send(ctx, batch)
}

func (a *API) validateDestination(ctx context.Context, in *destinationInput) (Validity, error) {
	// This is what Logpush sends, so receivers that were built for it know to leave it out.
	const row = `{"content":"tests"}`
	file := encode.Gzip([]encode.Block{encode.Compress(nil, []byte(row+"\n"))})
	_, err := a.probe(ctx, in.Body.DestinationConf, row, "test.txt.gz", file)
	if failed, ok := errors.AsType[*destination.Error](err); ok && refusedOnlyTheRow(failed) {
		return Validity{Valid: true, Message: "the destination answered, but refused the test record, as one with a strict schema does: " + failed.Reason}, nil
	}
	return validityOf(err), nil
}

func refusedOnlyTheRow(failed *destination.Error) bool {
	return failed.Class == destination.Refused ||
		failed.Class == destination.Partial && !slices.ContainsFunc(failed.Rows, destination.RowError.MustWait)
}

type existence struct {
	Exists bool `json:"exists"`
}

// destinationExists compares without secrets, so that it cannot be used to guess one. Only an admin has whole paths compared.
func (a *API) destinationExists(ctx context.Context, in *destinationInput) (existence, error) {
	nameOf := destinationName
	if caller(ctx).Role == store.RoleAdmin {
		nameOf = unmaskedName
	}
	jobs, err := a.Store.Jobs(ctx)
	name := nameOf(in.Body.DestinationConf)
	return existence{slices.ContainsFunc(jobs, func(j store.Job) bool { return nameOf(j.DestinationConf) == name })}, err
}

func unmaskedName(destinationConf string) string {
	address, err := kafkaconf.ParseURL(destinationConf)
	if err != nil {
		return ""
	}
	return address.Scheme + "://" + address.Host + address.Path
}

type originBody struct {
	LogpullOptions optional[string] `json:"logpull_options,omitempty" maxLength:"65536"`
	Dataset        string           `json:"dataset,omitempty" doc:"The default is http_requests"`
}

func (a *API) validateOrigin(ctx context.Context, in *struct {
	Scope
	Body originBody
},
) (Validity, error) {
	j := store.Job{Dataset: orDefaultDataset(in.Body.Dataset), JobSettings: store.JobSettings{LogpullOptions: in.Body.LogpullOptions.value}}
	out, err := a.compileJob(ctx, j, a.query(a.Datasets, ""), anyDestination)
	if err == nil {
		out.Close()
	} else if refusal, ok := errors.AsType[*failure](err); !ok || refusal.status != http.StatusBadRequest {
		return Validity{}, err
	}
	return validityOf(err), nil
}

type challengeView struct {
	Validity
	Filename string `json:"filename" doc:"In an object store, where the challenge is"`
}

func (a *API) sendChallenge(ctx context.Context, in *destinationInput) (challengeView, error) {
	const filename = "ownership-challenge.txt"
	challenge := store.Challenge{Zone: in.zone, DestinationConf: in.Body.DestinationConf, Secret: rand.Text()}
	row := `{"filename":"` + filename + `","content":"` + challenge.Secret + `"}`
	sent, err := a.probe(ctx, challenge.DestinationConf, row, filename, [][]byte{[]byte(challenge.Secret)})
	if err != nil {
		return challengeView{Validity: validityOf(err)}, nil
	}
	return challengeView{validityOf(nil), path.Join(path.Dir(sent.Object), filename)}, a.Store.AddChallenge(ctx, challenge)
}

type challengeBody struct {
	DestinationBody
	OwnershipChallenge string `json:"ownership_challenge" maxLength:"4096"`
}

type challengeValidity struct {
	Valid bool `json:"valid"`
}

func (a *API) validateChallenge(ctx context.Context, in *struct {
	Scope
	Body challengeBody
},
) (challengeValidity, error) {
	valid, err := a.provesOwnership(ctx, in.zone, in.Body.DestinationConf, in.Body.OwnershipChallenge)
	return challengeValidity{valid}, err
}

func (a *API) provesOwnership(ctx context.Context, zone, to, secret string) (bool, error) {
	return a.Store.HasChallenge(ctx, store.Challenge{Zone: zone, DestinationConf: to, Secret: strings.TrimSpace(secret)})
}
