package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/deliver-logs/deliver/internal/redact"
)

type diagnosis struct {
	Faults []notice       `json:"faults" doc:"What is wrong with the SQL"`
	Report *redact.Report `json:"report,omitempty" doc:"As from check, if there are no faults"`
}

// diagnoseSQL is checkSQL for editors, to which half-typed SQL is an answer and not a failed call.
func (a *API) diagnoseSQL(ctx context.Context, in *struct {
	Scope
	Body checkBody
},
) (diagnosis, error) {
	report, err := a.checkSQL(ctx, in)
	if refusal, ok := errors.AsType[*failure](err); ok && refusal.status == http.StatusBadRequest && refusal.Errors[0].Code == codeSQL {
		return diagnosis{Faults: refusal.Errors}, nil
	}
	return diagnosis{Faults: []notice{}, Report: report}, err
}
