package oauth

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/shared/api"
	"github.com/remit-gateway/remit/shared/grant"
	"github.com/remit-gateway/remit/shared/ident"
	"github.com/remit-gateway/remit/shared/ledger"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/redact"
	"github.com/remit-gateway/remit/shared/scope"
	"github.com/remit-gateway/remit/shared/table"
)

const (
	connectLife = 10 * time.Minute
	codeLife    = time.Minute
	accessLife  = time.Hour
	// repeatWindow is how long a refresh or a consent may be repeated, and the shortest time between two rotations.
	repeatWindow = 2 * time.Minute
)

// ticket is what a one-time credential stands for: a connect code, an authorisation code or a connection's
// first refresh token. Each is exchanged for the next. It is stored under the credential's hash.
type ticket struct {
	Tenant string `json:"tenant"`
	connection
	// Owner made the connect code, with OwnerKey.
	Owner    string     `json:"owner"`
	OwnerKey ident.Hash `json:"owner_key,omitempty"`
	Until    time.Time  `json:"until"`
	// Spent is set once that credential has been exchanged.
	Spent bool `json:"spent,omitzero"`

	ClientID  ident.Hash `json:"client_id,omitempty"`
	Challenge string     `json:"challenge,omitempty"`
	// Salt is what tokens are derived from, together with a secret that only the client has.
	Salt string `json:"salt,omitempty"`
	// Request and CodeCount, on a spent connect code, are the authorisation request that was allowed and how often.
	Request   ident.Hash `json:"request,omitempty"`
	CodeCount int        `json:"code_count,omitzero"`
	rotation
}

// connection is the part of a ticket that goes on the ledger.
type connection struct {
	Agent    string `json:"agent"`
	Grant    string `json:"grant"`
	Family   string `json:"family,omitempty"`
	Client   string `json:"client,omitempty"`
	Redirect string `json:"redirect_uri,omitempty"`
	Audience string `json:"audience,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Unverified is set if Client is the URL of a metadata document that could not be read.
	Unverified bool `json:"unverified,omitzero"`
}

func ticketKey(credential string) table.Key {
	return table.Agents.Key("ticket", string(ident.HashOf(credential)))
}

// put returns the operation that stores the ticket of a credential.
func (t ticket) put(credential string) table.Op {
	item := table.Record(ticketKey(credential), t)
	item.Expires = t.Until
	return table.Put(item)
}

func (s server) record(kind string, t ticket) table.Op {
	clean := redact.New(redact.Options{}) // the client wrote these two
	t.Client, t.Redirect = clean.RedactText(t.Client), clean.RedactText(t.Redirect)
	return ledger.Change(t.Tenant, t.Owner, kind, t.connection, s.Stamp(), s.Retention)
}

// held is a ticket and its agent's scope, with the revisions at which they were read.
type held struct {
	ticket
	scope         *scope.Scope
	rev, agentRev string
}

// open refuses a credential that is unknown or has expired, or whose grant has ended. what names its kind.
func (s server) open(ctx context.Context, kind ident.Kind, what, credential string) (h held, err error) {
	// This comes first so that a refresh token newer than a restored store gets a 503, which its client retries.
	if err := s.Agents.Restore.Check(ctx); err != nil {
		return h, err
	}
	if _, ok := kind.Subject(credential); !ok {
		return h, refuse("invalid_grant", "this is no %s; those start with %s", what, kind)
	}
	if h.ticket, h.rev, err = table.Load[ticket](ctx, s.Table, ticketKey(credential)); err != nil {
		return h, err
	}
	if !s.Now().Before(h.Until) {
		return h, refuseUnknown(what)
	}
	// The revision is read before the scope, so a change between the two fails the write.
	if _, h.agentRev, err = table.Load[grant.Agent](ctx, s.Table, grant.Key(h.Tenant, h.Agent)); err != nil {
		return h, err
	}
	h.scope, err = s.Agents.Find(ctx, h.Tenant, h.Agent)
	if problem.Is(err, problem.NotFound) || err == nil && (h.scope.Status() != scope.Live || h.scope.Agent.Grant.ID != h.Grant) {
		err = refuse("invalid_grant", "the grant that the %s was for has been revoked or replaced, or has expired", what)
	}
	return h, err
}

func refuseUnknown(credentialName string) error {
	return refuse("invalid_grant", "the %s is not known, has expired or has been used", credentialName)
}

func (s server) connect(ctx context.Context, c api.Caller, in *api.Body[api.ConnectRequest]) (out api.ConnectCode, err error) {
	req := in.Body
	if _, err := s.Tenant(ctx, c, req.Tenant); err != nil {
		return out, err
	}
	agent, err := s.Agents.Find(ctx, req.Tenant, req.Agent)
	if err != nil {
		return out, err
	}
	if status := agent.Status(); status != scope.Live {
		return out, problem.New(problem.Conflict, "the grant of agent %s is %s", req.Agent, status).WithHint("Issue the agent a token first: a client connects to a live grant.")
	}
	out = api.ConnectCode{Code: ident.ConnectCode.Mint(req.Tenant), Until: s.within(connectLife, agent)}
	t := ticket{Tenant: req.Tenant, connection: connection{Agent: req.Agent, Grant: agent.Agent.Grant.ID}, Owner: c.Operator.Name, OwnerKey: c.Proof.Key, Until: out.Until}
	return out, s.Table.Write(ctx, t.put(out.Code), s.record("token.connect", t))
}

// within returns the end of a life that starts now, or that of the grant if it is sooner.
func (s server) within(life time.Duration, agent *scope.Scope) time.Time {
	now := s.Stamp()
	return now.Add(min(life, agent.Until().Sub(now)))
}
