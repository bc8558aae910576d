package gate

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/shared/grant"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/upstream"
)

// needsLookup reports whether the call's pool check depends on the owner of a record.
func (c *call) needsLookup() bool {
	for entity := range c.tool.Pool.Lookups {
		if !c.caller.Pool[entity].All {
			return true
		}
	}
	return false
}

// lookUp finds who owns the record that an allowed call acts on, by entity, and
// refuses the call unless each is in the pool. A record that does not exist gets
// the same answer as another's, and the owner is never named.
//
// The call is counted against its rate first, once for all its look-ups.
func (c *call) lookUp(ctx context.Context, rate *rate, lookupFor string) (owners map[string]string, err error) {
	if err := rate.take(ctx, c.Table); err != nil {
		return nil, err
	}
	owners = map[string]string{}
	for _, entity := range c.tool.Pool.Entities() {
		lookup, ok := c.tool.Pool.Lookups[entity]
		if !ok || c.caller.Pool[entity].All {
			continue
		}
		reply, err := c.sendLookup(ctx, lookup, lookupFor)
		if err != nil {
			return nil, err
		}
		status := reply.Result.Status
		answered := reply.Outcome == upstream.Succeeded && reply.Fault == ""
		if !answered && status != http.StatusNotFound && status != http.StatusGone && !reply.ToolError {
			p := problem.New(problem.UpstreamError, "the look-up of the record's %s failed, so the call was not sent", entity).Because(reply.Cause)
			p.Hint, p.UpstreamStatus = "Tell an owner.", status
			if p.Retryable, p.RetryAfter = retryable(reply); p.Retryable {
				p.Hint = "Try again shortly."
			}
			return nil, c.blamePool(p)
		}
		owner, found := idAt(reply.Result.JSON(), lookup.At)
		if !answered || !found || !c.caller.Pool[entity].Has(owner) {
			return nil, c.blamePool(problem.New(problem.PoolDenied, "no such record belongs to a %s in the grant's pool", entity))
		}
		owners[entity] = owner
	}
	return owners, nil
}

// blamePool makes the tool's pool the rule behind a refusal.
func (c *call) blamePool(refusal *problem.Problem) error {
	c.entry.Rule = c.caller.LocateToolRule(c.tool, "pool")
	return refusal
}

// sendLookup makes one read, and puts it on the ledger. Its entry names no grant, because it is no use of one.
func (c *call) sendLookup(ctx context.Context, lookup policy.Lookup, lookupFor string) (upstream.Reply, error) {
	read, verdict := c.caller.LookupCall(c.tool, lookup, c.verdict.Args)
	if verdict.Refusal != nil {
		return upstream.Reply{}, c.blamePool(verdict.Refusal)
	}
	e := ledger.New(c.entry.Tenant, c.Now())
	e.Agent, e.Operator, e.Tool, e.LookupFor = c.entry.Agent, c.entry.Operator, read.Name, lookupFor
	request, err := c.prepare(ctx, upstream.Call{Tool: read, Wire: verdict.Wire, ID: e.ID})
	if err != nil {
		return upstream.Reply{}, err
	}
	sent := time.Now()
	reply := request.Send(ctx)
	if c.waited = true; reply.Refusal != nil {
		return reply, reply.Refusal
	}
	arguments := request.Redactor().RedactBody(jsonval.Encode(verdict.Args)).Data
	e.NoteArguments(arguments)
	e.State, e.UpstreamStatus, e.DurationMS = ledger.Done, reply.Result.Status, time.Since(sent).Milliseconds()
	if reply.Outcome != upstream.Succeeded {
		c.note(e, ledger.Failed, upstreamProblem(problem.UpstreamError, reply))
	}
	// A look-up that used up the time of ctx is recorded too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime/2)
	defer cancel()
	return reply, c.ledger.Append(ctx, e)
}

func idAt(result []byte, path string) (string, bool) {
	value, _ := jsonval.Parse(result)
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(jsonval.Object)
		value = object[key]
	}
	return grant.ID(value)
}

// checkOwners runs the call's look-ups. The repeat of a write that removed its
// record finds none, so it is authorised by the owners that the first call found.
func (c *call) checkOwners(ctx context.Context, rate *rate) (earlier *ledger.Entry, err error) {
	owners, refusal := c.lookUp(ctx, rate, c.entry.ID)
	if c.entry.Owners = owners; refusal == nil {
		return nil, nil
	}
	if c.entry.Key.Hash == "" || c.approval != nil {
		return nil, refusal
	}
	if earlier, _ = c.keyHolder(ctx); earlier == nil {
		return nil, refusal
	}
	if err := c.reauthorize(ctx, false); err != nil {
		return nil, err
	}
	for entity := range c.tool.Pool.Lookups {
		if !c.caller.Pool[entity].Has(earlier.Owners[entity]) {
			return nil, refusal
		}
	}
	return earlier, nil
}
