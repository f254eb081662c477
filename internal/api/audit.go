package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

// A token that goes on reading the same thing gets one audit entry each readAuditInterval.
const (
	readAuditInterval = time.Minute
	rememberedReads   = 4096
)

func jobObject(id int64) string         { return fmt.Sprintf("job %d", id) }
func transformerObject(id int64) string { return fmt.Sprintf("transformer %d", id) }
func tokenObject(id int64) string       { return fmt.Sprintf("token %d", id) }
func datasetObject(name string) string  { return "dataset " + name }

func (a *API) auditRoutes() {
	inAccount(a, route{"list-audit", "GET /audit", store.RoleAdmin, "List who changed what, and who read records"}, a.listAudit)
}

func (a *API) listAudit(ctx context.Context, in *struct {
	Scope
	Object string `query:"object" doc:"Such as: job 3"`
	Before int64  `query:"before" minimum:"1" doc:"The id of the last entry of the previous page"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
},
) ([]store.AuditEntry, error) {
	return list(a.Store.AuditTrail(ctx, store.AuditQuery{Before: in.Before, Object: in.Object, Limit: in.Limit}))
}

func (c *call) entry(effect store.Effect) store.AuditEntry {
	return store.AuditEntry{TokenID: c.token.ID, TokenName: c.token.Name, Address: c.address, Operation: c.operation, Effect: effect}
}

// auditRead records that the caller is about to see records. If it fails, they must not be shown.
func (a *API) auditRead(ctx context.Context, object, what string) error {
	entry := currentCall(ctx).entry(store.Effect{Action: "read", Object: object, Name: what})
	key := fmt.Sprint(entry)
	if at, ok := a.reads.Get(key); ok && time.Since(at) < readAuditInterval {
		return nil
	}
	if err := a.Store.Audit(ctx, entry); err != nil {
		return err
	}
	a.reads.Add(key, time.Now())
	return nil
}

// auditDone records a call that has acted, unless it has recorded itself. Its result must hold no secret.
func (a *API) auditDone(ctx context.Context, result any) {
	c := currentCall(ctx)
	if c.audited {
		return
	}
	entry := c.entry(store.Effect{Action: "run", Object: c.object, Differences: slices.Concat(differences(nil, c.details), differences(nil, result))})
	if err := a.Store.Audit(context.WithoutCancel(ctx), entry); err != nil {
		a.Logger.Error("a call is missing from the audit trail", "operation", c.operation, "token", c.token.ID, "error", err)
	}
}

// effectsOf describes a change, without secrets or the text of SQL, which may have a salt in it.
func effectsOf(plan *store.Plan) (effects []store.Effect) {
	for _, c := range plan.Datasets {
		effects = append(effects, effectOf(c, datasetObject(subject(c).Name), "", func(d store.Dataset) any {
			return map[string]any{"spec": d.Spec}
		}))
	}
	for _, c := range plan.Transformers {
		effects = append(effects, effectOf(c, transformerObject(subject(c).ID), subject(c).Name, func(t store.Transformer) any {
			return map[string]any{"name": t.Name, "description": t.Description, "dataset": t.Newest.Dataset, "version": t.Newest.Number}
		}))
	}
	for _, c := range plan.Jobs {
		effects = append(effects, jobEffect(c))
	}
	return effects
}

func jobEffect(c store.Changed[store.Job]) store.Effect {
	j := subject(c)
	effect := effectOf(c, jobObject(j.ID), j.Name, func(j store.Job) any {
		view := viewJob(j, store.Status{})
		// These say nothing that the other keys do not.
		view.ID, view.DestinationName, view.Frequency, view.Enabled = 0, "", "", false
		return struct {
			JobView
			SQLVersionID   int64 `json:"sql_version_id"`
			DatasetVersion int64 `json:"dataset_version"`
		}{view, j.VersionID, j.DatasetVersion}
	})
	const key = "destination_conf"
	isShown := slices.ContainsFunc(effect.Differences, func(d store.Difference) bool { return d.Key == key })
	if !isShown && c.Before != nil && c.Before.DestinationConf != j.DestinationConf {
		effect.Differences = append(effect.Differences, differences(nil, map[string]string{key: "(a new secret)"})...)
	}
	return effect
}

func effectOf[T any](c store.Changed[T], object, name string, view func(T) any) store.Effect {
	effect := store.Effect{Action: "update", Object: object, Name: name}
	var before, after any
	if c.Before == nil {
		effect.Action = "create"
	} else {
		before = view(*c.Before)
	}
	if c.After == nil {
		effect.Action = "delete"
	} else {
		after = view(*c.After)
	}
	effect.Differences = differences(before, after)
	return effect
}

// differences compares the keys that two values have as JSON objects.
func differences(before, after any) (found []store.Difference) {
	was, is := setKeys(before), setKeys(after)
	all := maps.Clone(was)
	maps.Copy(all, is)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !bytes.Equal(was[key], is[key]) {
			found = append(found, store.Difference{Key: key, Before: was[key], After: is[key]})
		}
	}
	return found
}

func setKeys(value any) map[string]json.RawMessage {
	keys := map[string]json.RawMessage{}
	if text, err := json.Marshal(value); err != nil || text[0] != '{' || json.Unmarshal(text, &keys) != nil {
		return keys
	}
	maps.DeleteFunc(keys, func(_ string, text json.RawMessage) bool {
		return slices.Contains([]string{`null`, `""`, `0`, `false`, `[]`}, string(text))
	})
	return keys
}
