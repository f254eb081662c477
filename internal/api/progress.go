package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/deliver-logs/deliver/internal/job"
	"github.com/deliver-logs/deliver/internal/store"
)

// progressRoutes are the calls about what a job has done with its records.
func (a *API) progressRoutes() {
	const one = " /logpush/jobs/{id}/"
	onJob(a, route{"get-ledger", "GET" + one + "ledger", store.RoleRead, "Account for a job's records"}, a.getLedger)
	onJob(a, route{"list-receipts", "GET" + one + "receipts", store.RoleRead, "List what was delivered"}, a.listReceipts)
	onJob(a, route{"get-health", "GET" + one + "health", store.RoleRead, "Get a job's health history"}, a.getHealth)
	onJob(a, route{"list-held", "GET" + one + "held", store.RoleRead, "List held records"}, a.listHeld)
	onJob(a, route{"delete-held", "DELETE" + one + "held", store.RoleAdmin, "Discard all held records"}, a.deleteHeld)
	onJob(a, route{"redrive-held", "POST" + one + "held/redrive", store.RoleAdmin, "Run held records through the current SQL"}, a.redrive)
	onJob(a, route{"skip", "POST" + one + "skip", store.RoleAdmin, "Discard pending records"}, a.skip)
	onJob(a, route{"replay", "POST" + one + "replay", store.RoleAdmin, "Deliver a range of time again"}, a.replay)
	onJob(a, route{"list-runs", "GET" + one + "runs", store.RoleRead, "List replays and redrives"}, a.listRuns)
	onJob(a, route{"cancel-replay", "DELETE" + one + "runs/{run_id}", store.RoleAdmin, "Cancel a replay or a redrive"}, a.cancelReplay)

	download := route{"download-held", "GET" + one + "held/{record_id}/content", store.RoleAdmin, "Download one held record"}
	huma.Register(a.huma, a.operation(accountPath, download), a.downloadHeld)
	huma.Register(a.huma, a.operation(zonePath, download), a.downloadHeld)
}

func (i *Item) item() Item { return *i }

// onJob serves a call about the job in the path, once that is known to be in the path's scope.
func onJob[In, Out any, WithItem interface {
	*In
	item() Item
}](a *API, r route, handle func(context.Context, WithItem) (Out, error),
) {
	inBothScopes(a, r, func(ctx context.Context, in *In) (out Out, err error) {
		j, err := a.findJob(ctx, WithItem(in).item())
		if err != nil {
			return out, err
		}
		currentCall(ctx).object = jobObject(j.ID)
		return handle(ctx, in)
	})
}

func (a *API) getLedger(ctx context.Context, in *Item) (job.Ledger, error) {
	return a.Jobs.Ledger(ctx, in.ID)
}

func (a *API) listReceipts(ctx context.Context, in *struct {
	Item
	Before int64 `query:"before" minimum:"1" doc:"The id of the last receipt of the previous page"`
	Limit  int   `query:"limit" minimum:"1" maximum:"1000" default:"100"`
},
) ([]store.Receipt, error) {
	return list(a.Jobs.Receipts(ctx, in.ID, in.Before, in.Limit))
}

func (a *API) getHealth(ctx context.Context, in *struct {
	Item
	Since time.Time `query:"since" doc:"The default is 24 hours ago"`
	Step  int       `query:"step" minimum:"60" maximum:"2592000" multipleOf:"60" default:"300" doc:"Seconds in one entry"`
},
) ([]store.Health, error) {
	if in.Since.IsZero() {
		in.Since = time.Now().Add(-24 * time.Hour)
	}
	return list(a.Jobs.Health(ctx, in.ID, representable(in.Since), time.Duration(in.Step)*time.Second))
}

func (a *API) listHeld(ctx context.Context, in *struct {
	Item
	After   int64 `query:"after" minimum:"1" doc:"The id of the last record of the previous page"`
	Limit   int   `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Content bool  `query:"content" default:"true" doc:"Give an admin the records themselves, which is audited"`
},
) ([]job.HeldRecord, error) {
	query := job.HeldQuery{After: in.After, Limit: in.Limit, Content: in.Content && hasRole(caller(ctx), store.RoleAdmin)}
	held, err := list(a.Jobs.Held(ctx, in.ID, query))
	if err == nil && query.Content && len(held) > 0 {
		err = a.auditRead(ctx, jobObject(in.ID), fmt.Sprintf("held records %d to %d", held[0].ID, held[len(held)-1].ID))
	}
	return held, err
}

type downloadInput struct {
	Item
	RecordID int64 `path:"record_id"`
}

// downloadHeld streams the record as it was received, since it may be large, and not JSON.
func (a *API) downloadHeld(ctx context.Context, in *downloadInput) (*huma.StreamResponse, error) {
	const operation = "download-held"
	_, err := a.findJob(ctx, in.Item)
	if err == nil {
		err = a.auditRead(ctx, jobObject(in.ID), fmt.Sprintf("held record %d", in.RecordID))
	}
	if err != nil {
		return nil, a.explain(ctx, operation, err)
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		body := &downloadWriter{reply: reply}
		err := a.Jobs.CopyHeld(ctx, in.ID, in.RecordID, body)
		if err == nil {
			return
		}
		refusal := a.explain(ctx, operation, err)
		if body.started {
			// A short body must not pass for the whole record.
			panic(http.ErrAbortHandler)
		}
		a.refuse(reply, refusal)
	}}, nil
}

// downloadWriter sends the headers with the first bytes, so that an earlier error can still be the reply.
type downloadWriter struct {
	reply   huma.Context
	started bool
}

func (w *downloadWriter) Write(data []byte) (int, error) {
	if !w.started {
		w.started = true
		w.reply.SetHeader("Content-Type", "application/octet-stream")
		w.reply.SetHeader("X-Content-Type-Options", "nosniff")
		w.reply.SetStatus(http.StatusOK)
	}
	return w.reply.BodyWriter().Write(data)
}

type discardedView struct {
	Discarded int64 `json:"discarded" doc:"Records"`
}

// allHeld is the input of a call on all held records. Its body may only be absent or {},
// so that an attempt to choose some is refused and not ignored.
type allHeld struct {
	Item
	Body *struct{}
}

func (a *API) deleteHeld(ctx context.Context, in *allHeld) (discardedView, error) {
	n, err := a.Jobs.DeleteHeld(ctx, in.ID)
	return discardedView{n}, err
}

func (a *API) redrive(ctx context.Context, in *allHeld) (job.Redrive, error) {
	return a.Jobs.Redrive(ctx, in.ID)
}

type skipBody struct {
	To      optional[time.Time] `json:"to,omitempty" doc:"Discard what arrived before this time"`
	Records optional[int64]     `json:"records,omitempty" minimum:"1" doc:"Discard this many records"`
}

func (a *API) skip(ctx context.Context, in *struct {
	Item
	Body *skipBody
},
) (discardedView, error) {
	var bounds job.Skip
	if body := in.Body; body != nil {
		if body.To.null || body.Records.null {
			return discardedView{}, failf(http.StatusBadRequest, "to and records cannot be null: to discard all that is pending, leave both out")
		}
		bounds.Records = body.Records.value
		if body.To.sent {
			bounds.To = representable(body.To.value)
		}
	}
	n, err := a.Jobs.Skip(ctx, in.ID, bounds)
	return discardedView{n}, err
}

type replayBody struct {
	From   time.Time  `json:"from" doc:"Arrival time, included"`
	To     *time.Time `json:"to,omitempty" doc:"Arrival time, excluded. The default is now"`
	DryRun bool       `json:"dry_run,omitempty" doc:"Only count the records"`
}

func (a *API) replay(ctx context.Context, in *struct {
	Item
	Body replayBody
},
) (job.ReplayPlan, error) {
	c := currentCall(ctx)
	c.details, c.audited = in.Body, in.Body.DryRun
	replay := job.Replay{From: representable(in.Body.From), DryRun: in.Body.DryRun}
	if in.Body.To != nil {
		replay.To = representable(*in.Body.To)
	}
	return a.Jobs.Replay(ctx, in.ID, replay)
}

func (a *API) listRuns(ctx context.Context, in *Item) ([]job.Run, error) {
	return list(a.Jobs.Runs(ctx, in.ID))
}

func (a *API) cancelReplay(ctx context.Context, in *struct {
	Item
	RunID int64 `path:"run_id"`
},
) (deleted, error) {
	return deleted{in.RunID}, a.Jobs.CancelReplay(ctx, in.ID, in.RunID)
}
