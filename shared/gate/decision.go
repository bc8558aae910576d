package gate

import (
	"context"
	"errors"
	"slices"

	"github.com/remit-gateway/remit/shared/blob"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/table"
)

// Decider is the operator who decides a call, and why.
type Decider struct {
	Operator, Reason string
	// PolicyVersion is that of the held call as the operator saw it, or zero if they do not say.
	PolicyVersion int
}

// decisionRecord is what the ledger says of a decision, as an operator's change.
type decisionRecord struct {
	Call    string `json:"call"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
}

// sign notes a decision on a call that must be in a given state, and returns the operation that records the operator's change.
func (g *Gate) sign(e *ledger.Entry, state ledger.State, change, verdict string, by Decider) ([]table.Op, error) {
	if e.State != state || e.Agent == "" {
		p := problem.New(problem.Conflict, "call %s is %s, not %s", e.ID, e.State, state)
		p.CallID = e.ID
		return nil, p
	}
	now, reason := g.Now().UTC(), g.upstreams.Redactor(nil).RedactText(by.Reason)
	e.Decisions = append(slices.Clone(e.Decisions), ledger.Decision{Verdict: verdict, Operator: by.Operator, At: now, Reason: reason})
	return []table.Op{ledger.Change(e.Tenant, by.Operator, change, decisionRecord{e.ID, verdict, reason}, now, g.Retention)}, nil
}

// contested words the loss of a race to decide a call.
func contested(e *ledger.Entry, err error) error {
	if !errors.Is(err, ledger.ErrChanged) {
		return err
	}
	p := problem.New(problem.Conflict, "call %s has just been decided by somebody else, or has moved on", e.ID)
	p.CallID = e.ID
	return p
}

// Approve runs a held call's frozen arguments through the whole gate, under the
// current policy, grant and hard caps, if its request and cost are still
// those that were shown. It leaves e as the call ended.
func (g *Gate) Approve(ctx context.Context, e *ledger.Entry, by Decider) error {
	end, readAt, held := deadline(ctx), g.Now(), *e
	approval, err := g.sign(e, ledger.Held, "call.approve", "approved", by)
	if err != nil {
		return err
	}
	s, err := g.maker(ctx, e)
	if err != nil {
		return err
	}
	c := &call{Gate: g, caller: Caller{Scope: s, deadline: end, readAt: readAt}, entry: e, approval: approval}
	if p := voided(e, s); p != nil {
		return c.refuseApproved(ctx, p)
	}
	if c.args, err = g.readHeldArguments(ctx, e); errors.Is(err, blob.ErrGone) {
		return problem.New(problem.Conflict, "call %s has just been decided by somebody else, or its held arguments are lost", e.ID)
	} else if err != nil {
		return err
	}
	s.Approving = true
	c.tool, c.verdict = s.Policy.Tool(e.Tool), decide(s, Request{Tool: e.Tool, Args: c.args})
	if c.verdict.Refusal == nil {
		if err := c.checkShownTerms(ctx, &held, by); err != nil {
			*e = held
			return err
		}
	}
	c.verdict.Hold, e.Grant, e.PolicyVersion = nil, s.Agent.Grant.ID, s.Version
	_, err = c.run(ctx)
	return err
}

// refuseApproved ends an approved call that the gate refuses. A refusal that will pass leaves the call held.
func (c *call) refuseApproved(ctx context.Context, p *problem.Problem) error {
	if errors.Is(p, ledger.ErrChanged) {
		return contested(c.entry, ledger.ErrChanged)
	}
	if p.CallID = c.entry.ID; p.Retryable || p.Code == problem.Paused || p.Code == problem.SnapshotStale || p.Code == problem.StorageFull {
		return p.WithHint("The call was not sent. If it is still held, approve it again once that has passed.")
	}
	c.note(c.entry, ledger.Refused, p)
	if err := c.move(ctx, c.entry, 0, c.approval...); err != nil {
		return contested(c.entry, err)
	}
	return p.WithHint("The call did not run, and has ended.")
}

// Deny ends a held call. Its key stays taken, so that a repeat is told of the denial.
func (g *Gate) Deny(ctx context.Context, e *ledger.Entry, by Decider) error {
	record, err := g.sign(e, ledger.Held, "call.deny", "denied", by)
	if err != nil {
		return err
	}
	e.State = ledger.Denied
	return contested(e, g.move(ctx, e, 0, record...))
}

// Resolve settles a call whose outcome is unknown. If it happened, its money is
// spent and its key stays taken. If not, both are released.
func (g *Gate) Resolve(ctx context.Context, e *ledger.Entry, happened bool, by Decider) error {
	state, verdict, keep := ledger.Done, "happened", e.Charged
	if !happened {
		state, verdict, keep = ledger.Failed, "did_not_happen", 0
	}
	record, err := g.sign(e, ledger.Unknown, "call.resolve", verdict, by)
	if err != nil {
		return err
	}
	g.note(e, state, nil)
	return contested(e, g.move(ctx, e, keep, record...))
}
