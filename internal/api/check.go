package api

import (
	"context"

	"github.com/deliver-logs/deliver/internal/redact"
)

type checkBody struct {
	SQLBody
	Protect []string `json:"protect,omitempty" maxItems:"64" doc:"Tags that must not get out. The reply's problems say how they could"`
	Accept  []string `json:"accept,omitempty" maxItems:"1024" doc:"Outputs that may stay unproven"`
}

func (a *API) checkSQL(ctx context.Context, in *struct {
	Scope
	Body checkBody
},
) (*redact.Report, error) {
	policy, err := redact.NewPolicy(in.Body.Protect, in.Body.Accept)
	if err != nil {
		return nil, invalidf("protect", "%v", err)
	}
	t, err := a.compileSQL(ctx, a.query(a.Datasets, in.Body.SQL), "sql")
	if err != nil {
		return nil, err
	}
	defer t.Close()
	report, err := redact.Check(ctx, t, policy)
	return report, a.engineFailure(err, "sql")
}
