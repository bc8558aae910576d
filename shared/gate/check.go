package gate

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/money"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/scope"
	"github.com/remit-gateway/remit/shared/upstream"
)

// Progress is a call as its own agent sees it.
type Progress struct {
	CallID    string         `json:"call_id"`
	Tool      string         `json:"tool"`
	State     ledger.State   `json:"state"`
	Code      problem.Code   `json:"code,omitempty"`
	Detail    string         `json:"detail,omitempty"`
	Fields    []string       `json:"fields,omitempty"`
	Reason    string         `json:"reason,omitempty"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
	Charged   money.Amount   `json:"charged_cents,omitzero"`
	Result    jsontext.Value `json:"result,omitzero"`
	// Redactions is the number of values that were replaced in the result.
	Redactions int    `json:"redactions,omitzero"`
	Note       string `json:"note,omitempty"`
}

func progressOf(e *ledger.Entry) Progress {
	p := Progress{CallID: e.ID, Tool: e.Tool, State: e.State, Code: e.Code, Detail: e.Detail, ExpiresAt: e.ExpiresAt, Charged: e.Charged}
	if e.Code == problem.Quarantined {
		p.Fields = e.Missing
	}
	if len(e.Decisions) > 0 {
		p.Reason = e.Decisions[len(e.Decisions)-1].Reason
	}
	if e.State == ledger.Done {
		p.Note = "The call was carried out. Its result is not kept."
	}
	return p
}

// Check reports on one of an agent's own calls. The result is shown only while the agent can still reach the tool.
func (g *Gate) Check(ctx context.Context, s *scope.Scope, id string) (Progress, error) {
	if ledger.TenantOf(id) != s.Tenant.ID {
		return Progress{}, ledger.Missing(id)
	}
	e, err := g.ownEntry(ctx, s, id)
	if err != nil {
		return Progress{}, err
	}
	if isPreviousChild(e, s) {
		return Progress{}, ledger.Missing(id)
	}
	progress := progressOf(e)
	result, kept, err := g.result(ctx, e)
	if !kept || err != nil {
		return progress, err
	}
	anywhere := *s
	anywhere.ReadOnly = false
	if tool := s.Policy.Tool(e.Tool); tool == nil || anywhere.Reach(tool).Refusal != nil {
		progress.Note = "The call was carried out. Its result is withheld, because this token cannot call the tool now."
		return progress, nil //nolint:nilerr // the note is the answer
	}
	switch progress.Note, progress.Redactions = "", result.Redactions; result.Kind {
	case upstream.JSON, upstream.MCP:
		progress.Result = result.Body
	case upstream.Binary:
		progress.Result, progress.Note = jsonval.Encode(result.Body), "The result is "+result.MediaType+", in base64."
	default:
		progress.Result = jsonval.Encode(string(result.Body))
	}
	return progress, nil
}
