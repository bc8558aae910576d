package upstream

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/remit-gateway/remit/shared/jsonval"
)

const (
	methodCall    = "tools/call"
	sessionHeader = "Mcp-Session-Id"
	// requestMeta is in the params of every request of the sessionless revision.
	requestMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + sessionless +
		`","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":` + clientInfo + `}`
)

// The codes of JSON-RPC, of MCP, and (the last two) of its TypeScript SDK.
const (
	codeParse             = -32700
	codeInvalidRequest    = -32600
	codeNoMethod          = -32601
	codeInvalidParams     = -32602
	codeHeaderMismatch    = -32020
	codeMissingCapability = -32021
	codeBadRevision       = -32022
	codeNeedsElicitation  = -32042
	codeConnection        = -32000
	codeTimeout           = -32001
)

// rpcCall is a request. params are the members of its params, without the braces.
type rpcCall struct {
	method string
	params []byte
}

// rpcAnswer is a result, not yet redacted, or else the failure.
type rpcAnswer struct {
	result  jsontext.Value
	header  http.Header
	failure Reply
	// forgotten is set when the server turned the request away, unrun, for its session or revision.
	forgotten bool
}

type rpcMessage struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Result jsontext.Value `json:"result"`
	Error  *rpcError      `json:"error"`
}

type rpcError struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

// parseMessage returns the zero message for what is not one.
func parseMessage(data []byte) (m rpcMessage) {
	if json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &m, lenient) != nil {
		return rpcMessage{}
	}
	return m
}

func (m rpcMessage) hasID() bool { return m.ID != nil && m.ID.Kind() != 'n' }

// answers reports whether m is the response to a request. A server that could not read a request's id answers without one.
func (m rpcMessage) answers(id string) bool {
	return m.Method == "" && (string(m.ID) == id && (m.Result != nil || m.Error != nil) || !m.hasID() && m.Error != nil)
}

// rpc sends one request and waits for its response.
func (r *Request) rpc(ctx context.Context, session mcpSession, call rpcCall) rpcAnswer {
	id := strconv.FormatInt(r.client.mcp.lastID.Add(1), 10)
	body := fmt.Appendf(make([]byte, 0, len(call.params)+len(requestMeta)+96), `{"jsonrpc":"2.0","id":%s,"method":"%s","params":{`, id, call.method)
	body = append(body, call.params...)
	if session.revision == sessionless {
		if len(call.params) > 0 {
			body = append(body, ',')
		}
		body = append(body, requestMeta...)
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	resp, failure := r.post(ctx, session, call.method, append(body, "}}"...))
	if resp == nil {
		return rpcAnswer{failure: failure}
	}
	defer resp.Body.Close()
	r.meterResponse(resp)
	if resp.StatusCode/100 != 2 {
		return r.refusal(resp, session, id)
	}

	var message rpcMessage
	failure = Reply{Outcome: Unsure, Fault: "the upstream's reply does not hold the answer to the request"}
	if strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream") {
		if message = r.readStream(ctx, session, resp.Body, id, &failure); message.answers(id) {
			drain(resp.Body, hangUp)
		}
	} else if data, ok := failure.readBody(resp); ok {
		message = parseMessage(data)
	}
	switch {
	case !message.answers(id):
		return rpcAnswer{failure: failure}
	case message.Error != nil:
		return rpcAnswer{failure: r.errorReply(message.Error)}
	}
	return rpcAnswer{result: message.Result, header: resp.Header}
}

// post sends a message. method is empty for one that is not a request.
func (r *Request) post(ctx context.Context, session mcpSession, method string, body []byte) (*http.Response, Reply) {
	req, err := r.newRequest(ctx, http.MethodPost, r.call.Tool.Toolkit.MCP, body)
	if err != nil {
		return nil, Reply{Outcome: Failed, Fault: "the request could not be built", Cause: err}
	}
	header := make(http.Header, len(r.header)+6)
	maps.Copy(header, r.header)
	header["Content-Type"], header["Accept"] = []string{"application/json"}, []string{"application/json, text/event-stream"}
	if method != methodCall {
		delete(header, "Idempotency-Key") // or the upstream might answer the call with its answer to this
	}
	if session.revision != "" {
		header["Mcp-Protocol-Version"] = []string{session.revision}
	}
	if session.id != "" {
		header[sessionHeader] = []string{session.id}
	}
	if session.revision == sessionless && method != "" {
		if header["Mcp-Method"] = []string{method}; method == methodCall {
			r.describeCall(header)
		}
	}
	req.Header = header
	return r.roundTrip(req, method == methodCall)
}

// tell sends a notification or a response.
func (r *Request) tell(ctx context.Context, session mcpSession, body []byte) (failure Reply, delivered bool) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	resp, failure := r.post(ctx, session, "", body)
	if resp == nil {
		return failure, false
	}
	defer resp.Body.Close()
	drain(resp.Body, hangUp)
	return Reply{}, true
}

// refusal reads a response whose status is not 2xx.
func (r *Request) refusal(resp *http.Response, session mcpSession, id string) rpcAnswer {
	status, failure := resp.StatusCode, r.replyTo(resp)
	body, ok := failure.readBody(resp)
	if !ok {
		return rpcAnswer{failure: failure}
	}
	body = transcode(body, unicode.UTF8)
	failure.Result.Body = r.redactBody(body).Data

	// A request is sent again only if the transport refused it: a tool's own error may speak of sessions too.
	message := parseMessage(body)
	var code int64
	if message.Error != nil {
		code, body = message.Error.Code, []byte(message.Error.Message)
	}
	text, ours := strings.ToLower(string(body)), string(message.ID) == id
	byTransport := message.Result == nil && (!ours || code == codeConnection || code == codeTimeout || code == codeInvalidRequest)
	blamesSession := code == codeBadRevision || byTransport && mentionsSession(text)
	forgotten := status == http.StatusBadRequest && blamesSession ||
		status == http.StatusNotFound && session.id != "" && (blamesSession || byTransport && !ours)
	return rpcAnswer{failure: failure, forgotten: forgotten}
}

func mentionsSession(text string) bool {
	for _, phrase := range []string{"session id", "session-id", "session not found", "invalid session", "unknown session", "not initialized", "unsupported protocol version"} {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// errorReply is the Reply for a JSON-RPC error that came with a 2xx.
func (r *Request) errorReply(e *rpcError) Reply {
	shown := rpcError{Code: e.Code, Message: r.redactText(e.Message)}
	text := shown.Message
	if e.Data != nil {
		text += "\n" + string(r.redactBody(e.Data).Data)
	}
	return Reply{
		Outcome: r.classifyRPCError(e), Fault: fmt.Sprintf("the upstream answered with JSON-RPC error %d", e.Code),
		Result: Result{Kind: Text, Body: []byte(text)}, errorJSON: jsonval.Encode(shown),
	}
}
