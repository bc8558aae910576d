package gate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/remit-gateway/remit/shared/grant"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/money"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/scope"
	"github.com/remit-gateway/remit/shared/snapshot"
	"github.com/remit-gateway/remit/shared/tenant"
	"github.com/remit-gateway/remit/shared/upstream"
	"github.com/remit-gateway/remit/shared/wire"
)

// A held call's request and cost are a function of its arguments and a version of the policy, and versions never
// change. So what an approver was shown is known from a version's number, and an approval is bound to that.

// quote returns the request and cost of a held call under a version of the policy.
func quote(version snapshot.Snapshot, e *ledger.Entry, args jsonval.Object) (*policy.Tool, scope.Verdict) {
	tool := version.Policy.Tool(e.Tool)
	if tool == nil {
		return nil, scope.Verdict{Refusal: problem.New(problem.NotFound, "policy version %d has no tool %s", version.Version, e.Tool)}
	}
	s := scope.Scope{Snapshot: version, Tenant: tenant.Tenant{ID: e.Tenant}, Agent: grant.Agent{Name: e.Agent}}
	return tool, s.Quote(tool, args)
}

// encodeRequest returns all that the policy decides of the bytes that are sent, and of where they go.
func encodeRequest(tool *policy.Tool, sent wire.Request) []byte {
	k := tool.Toolkit
	return jsonval.Encode(struct {
		URL, MCP, Method, UpstreamName string
		Headers                        map[string]string
		Auth                           *policy.Auth
		SecretPerTenant                bool
		Wire                           wire.Request
	}{k.URL, k.MCP, tool.Route.Method, tool.UpstreamName, k.Headers, k.Auth, k.Tenancy == policy.TenancySecret, sent})
}

// findChanges names what differs between the call as it would run now, and as a policy version showed it.
func (c *call) findChanges(ctx context.Context, shownVersion int) (changes []string, err error) {
	if shownVersion == c.caller.Version {
		return nil, nil
	}
	version, err := c.Agents.Snapshots.Version(ctx, shownVersion)
	if err != nil {
		return nil, err
	}
	tool, shown := quote(version, c.entry, c.args)
	if shown.Refusal != nil {
		return []string{"its request has changed"}, nil //nolint:nilerr // that version showed no request
	}
	if shown.Cost != c.verdict.Cost {
		changes = append(changes, fmt.Sprintf("its cost has changed from %s to %s cents", shown.Cost, c.verdict.Cost))
	}
	switch {
	case !bytes.Equal(jsonval.Encode(shown.Args), jsonval.Encode(c.verdict.Args)):
		fixed := jsonval.Object{}
		for name := range c.tool.Fixed {
			fixed[name] = c.verdict.Args[name]
		}
		changes = append(changes, "its fixed arguments have changed to "+clip(c.redactor().RedactText(string(jsonval.Encode(fixed))), 500))
	case !bytes.Equal(encodeRequest(tool, shown.Wire), encodeRequest(c.tool, c.verdict.Wire)):
		changes = append(changes, "its upstream, route, encoding, headers or credential has changed")
	}
	return changes, nil
}

// findUnseenChanges names what an operator has not seen of the call as it would run now. One who does not say which
// version they read has seen a revised call only if an approval of theirs was answered with it.
func (c *call) findUnseenChanges(ctx context.Context, held *ledger.Entry, by Decider) ([]string, error) {
	changes, err := c.findChanges(ctx, held.PolicyVersion)
	if len(changes) > 0 || err != nil {
		return changes, err
	}
	if shownVersion := cmp.Or(by.PolicyVersion, held.ShownVersions[by.Operator]); shownVersion != 0 {
		return c.findChanges(ctx, shownVersion)
	}
	if held.Original != nil {
		return []string{fmt.Sprintf("it has been revised since it was first held, and now costs %s cents", held.Cost)}, nil
	}
	return nil, nil
}

// revisionRecord is what the ledger says of an approval that did not run its call, as an operator's change.
type revisionRecord struct {
	Call          string       `json:"call"`
	Changes       []string     `json:"changes"`
	Cost          money.Amount `json:"cost_cents,omitzero"`
	PolicyVersion int          `json:"policy_version"`
}

// checkShownTerms refuses the approval of a call whose request or cost is not the one that was shown, and
// stores the new ones on held, which is the entry as it was read.
func (c *call) checkShownTerms(ctx context.Context, held *ledger.Entry, by Decider) error {
	changes, err := c.findUnseenChanges(ctx, held, by)
	if len(changes) == 0 || err != nil {
		return err
	}
	// Only a prepared request knows the credential, which the arguments may quote.
	if c.request, err = c.prepare(ctx, upstream.Call{Tool: c.tool}); err != nil {
		return err
	}
	redacted := c.redactor().RedactBody(jsonval.Encode(c.verdict.Args)).Data
	ops, err := c.ledger.Revise(ctx, held, c.caller.Version, c.verdict.Cost, redacted)
	if err != nil {
		return err
	}
	shownVersions := map[string]int{}
	maps.Copy(shownVersions, held.ShownVersions)
	held.ShownVersions, shownVersions[by.Operator] = shownVersions, c.caller.Version
	hold := cmp.Or(c.verdict.Hold, problem.New(problem.ApprovalRequired, "the request or cost of the call changed while it was held"))
	c.note(held, ledger.Held, hold)
	held.Rule, held.Missing = c.verdict.Rule, hold.Fields
	record := revisionRecord{held.ID, changes, held.Cost, held.PolicyVersion}
	if err := c.ledger.Write(ctx, held, append(ops, ledger.Change(held.Tenant, by.Operator, "call.revise", record, c.Now(), c.Retention))...); err != nil {
		return contested(held, err)
	}
	refusal := problem.New(problem.Conflict, "call %s was not sent, because it is no longer what was shown: under policy version %d, %s",
		held.ID, held.PolicyVersion, strings.Join(changes, " and "))
	refusal.CallID = held.ID
	return refusal.WithHint("It is still held, with the new values. Read them, then approve it again or deny it.")
}
