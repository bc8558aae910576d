package gate

import (
	"context"
	"strings"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/redact"
)

func (g *Gate) begin(caller Caller, req Request) *call {
	c := &call{Gate: g, caller: caller, tool: caller.Policy.Tool(req.Tool), args: req.Args, entry: ledger.New(caller.Tenant.ID, g.Now())}
	c.entry.Agent, c.entry.Grant, c.entry.PolicyVersion, c.entry.Tool = caller.Agent.Name, caller.Agent.Grant.ID, caller.Version, req.Tool
	if c.tool == nil {
		c.entry.Tool = clip(g.upstreams.Redactor(nil).RedactText(req.Tool), 200)
	}
	return c
}

// clip shortens text to at most size bytes and an ellipsis.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// noteArguments puts the arguments on the entry, and returns them as they are there.
func (c *call) noteArguments() []byte {
	args := c.args
	if c.verdict.Args != nil {
		args = c.verdict.Args
	}
	if len(args) == 0 {
		return nil
	}
	redacted := c.redactor().RedactBody(jsonval.Encode(args)).Data
	c.entry.NoteArguments(redacted)
	return redacted
}

func (c *call) redactor() *redact.Redactor {
	if c.request != nil {
		return c.request.Redactor()
	}
	return c.upstreams.Redactor(c.tool)
}

// note puts a state on an entry, with the refusal that goes with it, if any.
func (g *Gate) note(e *ledger.Entry, state ledger.State, p *problem.Problem) {
	e.State, e.Code, e.Detail = state, "", ""
	if p != nil {
		p.CallID, p.Detail = e.ID, clip(g.upstreams.Redactor(nil).RedactText(p.Detail), 1000)
		e.Code, e.Detail = p.Code, p.Detail
	}
}

// record appends the entry of a call that was not sent.
func (c *call) record(ctx context.Context, state ledger.State, p *problem.Problem) error {
	c.entry = &ledger.Entry{Call: c.entry.Call}
	c.noteArguments()
	c.note(c.entry, state, p)
	if err := c.ledger.Append(ctx, c.entry); err != nil {
		return problem.From(err)
	}
	return nil
}

// refuse records a refusal, and returns it.
func (c *call) refuse(ctx context.Context, p *problem.Problem) error {
	if c.approval != nil {
		return c.refuseApproved(ctx, p)
	}
	if err := c.record(ctx, ledger.Refused, p); err != nil {
		return err
	}
	return p
}

// Builtin records a call of one of the gateway's own tools, which answer computes.
func (g *Gate) Builtin(ctx context.Context, caller Caller, req Request, answer func(context.Context) ([]byte, error)) (Answer, error) {
	ctx, cancel := context.WithDeadline(ctx, caller.deadline)
	defer cancel()
	c := g.begin(caller, req)
	// The arguments of explain_call hold another tool's, which that tool's redact paths would not find there.
	c.args = nil
	if req.Unreadable != nil {
		return Answer{}, c.refuse(ctx, req.Unreadable)
	}
	body, err := answer(ctx)
	if err != nil {
		return Answer{}, c.refuse(ctx, problem.From(err))
	}
	return Answer{CallID: c.entry.ID, Result: jsonResult(body)}, c.record(ctx, ledger.Done, nil)
}
