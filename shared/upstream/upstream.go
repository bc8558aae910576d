// Package upstream sends a checked call to its toolkit and says what came of it.
//
// A write is handed to the network at most once. Nothing of a reply leaves this
// package before it is redacted.
package upstream

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit-gateway/remit/shared/platform"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/redact"
	"github.com/remit-gateway/remit/shared/wire"
)

// MaxReply is the size of the largest reply that is read, after decompression.
const MaxReply = 4 << 20

// Call is a call that the gate has allowed.
type Call struct {
	Tool              *policy.Tool
	Wire              wire.Request
	Tenant, Agent, ID string
	// IdempotencyKey, when set, is sent as the header of that name.
	IdempotencyKey string
	// Reauthorize, when set, runs once the call has its connection, and before any of it is written. waited says
	// that an MCP handshake came first. Its error stops the call.
	Reauthorize func(ctx context.Context, waited bool) error
}

// Outcome is what is known of the upstream's action.
type Outcome int

// The outcomes.
const (
	// Unsure means that the upstream may have acted.
	Unsure Outcome = iota
	// Succeeded means that it said that it did.
	Succeeded
	// Failed means that it was never reached, or said that it did not.
	Failed
)

// Kind is the form of a result.
type Kind string

// The kinds of result.
const (
	JSON   Kind = "json"
	Text   Kind = "text"
	Binary Kind = "binary"
	// MCP is a tool result as JSON: its content and structuredContent.
	MCP Kind = "mcp"
)

// Result is an upstream's redacted answer.
type Result struct {
	Status int    `json:"status"`
	Kind   Kind   `json:"kind"`
	Body   []byte `json:"body"`
	// MediaType is the type of a Binary result.
	MediaType string `json:"media_type,omitempty"`
	// Headers are those that the tool exposes.
	Headers map[string]string `json:"headers,omitempty"`
	// Redactions is the number of values that were replaced in the body and the headers.
	Redactions int `json:"redactions,omitzero"`

	// parts are those of an MCP result that has just been received.
	parts *ToolResult
}

// Reply is what came of sending a call.
type Reply struct {
	Outcome Outcome
	// Result has no Status when the upstream gave none.
	Result Result
	// Fault says, in words fit for the agent, why there is no answer or no body.
	Fault string
	// TooLarge is set when that fault is the reply's size.
	TooLarge bool
	// ToolError is set when an MCP tool ran and reported an error.
	ToolError bool
	// RetryAfter is how many seconds the upstream asked to be left alone for.
	RetryAfter int
	// Refusal is why the call was not sent: the error of Call.Reauthorize, or too little time.
	Refusal error
	// Cause is the fault in words for the log.
	Cause error

	// errorJSON is not nil for an MCP error that came with a 2xx. It holds the error's JSON, if it has any.
	errorJSON []byte
}

// Client sends calls.
type Client struct {
	platform   platform.Platform
	transports sync.Map // transportKey → *http.Transport
	tokens     *lru.Cache[string, *accessToken]
	mcp        *mcpSessions
	secrets    sync.Map // name → cachedSecret
	redactors  *lru.Cache[redactorKey, *redact.Redactor]
}

// NewClient returns a client that keeps its connections.
func NewClient(p platform.Platform) *Client {
	redactors, _ := lru.New[redactorKey, *redact.Redactor](1024) // fails only for a size below one
	tokens, _ := lru.New[string, *accessToken](1024)
	return &Client{platform: p, tokens: tokens, mcp: newMCPSessions(), redactors: redactors}
}

// Request is a call that is ready to send.
type Request struct {
	client     *Client
	call       Call
	header     http.Header
	credential string
	// redactor is for the response, and ledgerRedactor for what is recorded or logged.
	redactor, ledgerRedactor *redact.Redactor
	redactionCount           int
	// abort ends a Send.
	abort context.CancelFunc
	// timeout is that of a Send.
	timeout *pausableTimeout
	// Waited is set when Prepare had to fetch a credential, or wait for one.
	Waited bool
	// awaitedSession is set once Send has waited for an MCP handshake.
	awaitedSession bool
}

// Prepare does all that can fail before a call is sent.
func (c *Client) Prepare(ctx context.Context, call Call) (*Request, error) {
	header := http.Header{"User-Agent": {"remit"}}
	for name, value := range call.Tool.Toolkit.Headers {
		header.Set(name, value)
	}
	maps.Copy(header, call.Wire.Header)
	header["Remit-Tenant"], header["Remit-Agent"], header["Remit-Call"] = []string{call.Tenant}, []string{call.Agent}, []string{call.ID}
	if call.IdempotencyKey != "" {
		header.Set("Idempotency-Key", call.IdempotencyKey)
	}
	r := &Request{client: c, call: call, header: header}
	token, err := r.authorize(ctx)
	if err != nil {
		return nil, err
	}
	r.redactor = c.getRedactor(call.Tool.GetRedactionOptions(), r.credential, token)
	r.ledgerRedactor = c.getRedactor(getLedgerOptions(call.Tool), r.credential, token)
	return r, nil
}

// Continue makes the request another try of an earlier call, which had that id and Idempotency-Key.
func (r *Request) Continue(id, idempotencyKey string) {
	r.header.Set("Remit-Call", id)
	r.header.Set("Idempotency-Key", idempotencyKey)
}

// Send sends the call and waits for the reply, until the toolkit's timeout or the end of ctx.
// A wait for memory does not count against the timeout.
func (r *Request) Send(ctx context.Context) Reply {
	timeout := time.Duration(r.call.Tool.Toolkit.Timeout)
	if err := r.checkTimeLeft(ctx, timeout); err != nil {
		return Reply{Outcome: Failed, Fault: "the call was not sent", Refusal: err}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	r.abort, r.timeout = func() { cancel(nil) }, startTimeout(ctx, cancel, timeout)
	defer r.abort()
	defer r.timeout.Pause()
	send := r.sendHTTP
	if r.call.Tool.Toolkit.MCP != "" {
		send = r.sendMCP
	}
	reply := send(ctx)
	reply.Result.Redactions = r.redactionCount
	reply.reportTimeout(ctx)
	if reply.Result.Status == http.StatusUnauthorized {
		r.forgetCredential()
	}
	if reply.Cause != nil {
		reply.Cause = problem.UpstreamCause(r.ledgerRedactor.RedactText(reply.Cause.Error()))
	}
	return reply
}

// exposed returns the response headers that the tool passes on, redacted.
func (r *Request) exposed(h http.Header) (headers map[string]string) {
	const longest = 4 << 10
	for _, name := range r.call.Tool.ExposeHeaders {
		// Redacted with its name, a header is also hidden for being named like a secret.
		name = http.CanonicalHeaderKey(name)
		redacted := r.redactor.RedactBody([]byte(name + ": " + strings.Join(h.Values(name), ", ")))
		value, ok := strings.CutPrefix(string(redacted.Data), name+": ")
		if !ok || value == "" || len(value) > longest {
			continue
		}
		if headers == nil {
			headers = map[string]string{}
		}
		r.redactionCount += redacted.Count
		headers[name] = strings.ToValidUTF8(value, "\uFFFD")
	}
	return headers
}
