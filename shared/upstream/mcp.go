package upstream

import (
	"bytes"
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/remit-gateway/remit/shared/jsonval"
)

// sendMCP calls a tool of an MCP server.
func (r *Request) sendMCP(ctx context.Context) Reply {
	name, arguments := r.call.Tool.UpstreamName, r.call.Wire.Body
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	params := append(make([]byte, 0, len(name)+len(arguments)+32), `"name":`...)
	params = append(append(appendString(params, name), `,"arguments":`...), arguments...)
	answer := r.inSession(ctx, rpcCall{method: methodCall, params: params})
	if answer.result != nil {
		return r.toolReply(answer)
	}
	if answer.failure.TooLarge && answer.failure.Outcome == Unsure && !r.call.Tool.Write() {
		answer.failure.Outcome = Succeeded // whatever the reply says, a read's remedy is to ask for less
	}
	return answer.failure
}

// describeCall adds the headers in which the sessionless revision repeats a call's name and arguments.
func (r *Request) describeCall(header http.Header) {
	header["Mcp-Name"] = []string{headerText(r.call.Tool.UpstreamName)}
	if bytes.Contains(r.call.Tool.Input, []byte(`"x-mcp-header"`)) {
		schema, _ := jsonval.Parse(r.call.Tool.Input) // both have been parsed before
		arguments, _ := jsonval.Parse(r.call.Wire.Body)
		mirror(header, schema, arguments)
	}
}

// mirror sets a header for each value whose schema, reached through properties alone, asks for one.
func mirror(header http.Header, schema, value any) {
	keywords, _ := schema.(jsonval.Object)
	if text, ok := jsonval.Text(value); ok {
		if name, _ := keywords["x-mcp-header"].(string); httpguts.ValidHeaderFieldName(name) {
			header.Set("Mcp-Param-"+name, headerText(text))
		}
	}
	properties, _ := keywords["properties"].(jsonval.Object)
	members, _ := value.(jsonval.Object)
	for name, member := range members {
		mirror(header, properties[name], member)
	}
}

// headerText wraps text that a header would not carry unchanged.
func headerText(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) || strings.TrimSpace(text) != text ||
		strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}

// toolReply turns the result of tools/call into a redacted Reply.
func (r *Request) toolReply(answer rpcAnswer) Reply {
	var result struct {
		ToolResult
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
	}
	err := json.Unmarshal(answer.result, &result, lenient)
	switch {
	case err != nil, answer.result.Kind() != '{':
		return Reply{Outcome: Unsure, Fault: "the upstream's answer is not a tool result"}
	case result.ResultType == "input_required":
		return Reply{Outcome: Failed, Fault: "the upstream's tool asked for more input before it would act, which the gateway cannot give"}
	case result.ResultType != "" && result.ResultType != "complete":
		return Reply{Outcome: Unsure, Fault: "the upstream answered with a type of result that was not asked for"}
	}
	r.redactionCount = 0 // a refusal that came before is not part of the result
	body, fault := r.redactResult(&result.ToolResult, len(answer.result))
	switch {
	case result.IsError:
		// It has no status: the upstream's 200 would read as success.
		reply := Reply{Outcome: r.classifyApplicationError(), ToolError: true, Fault: "the upstream's tool reported an error", Result: Result{Kind: Text, Body: errorText(body)}}
		if fault == "" {
			reply.errorJSON = append([]byte{}, Result{Kind: MCP, Body: body}.JSON()...)
		}
		return reply
	case fault != "":
		return Reply{Outcome: Succeeded, Fault: fault}
	}
	return Reply{Outcome: Succeeded, Result: Result{Status: http.StatusOK, Kind: MCP, Body: body, Headers: r.exposed(answer.header), parts: &result.ToolResult}}
}

// errorText returns the text blocks of a result, or the whole of one that has none.
func errorText(body []byte) []byte {
	if texts := (Result{Kind: MCP, Body: body}).Tool().texts(); len(texts) > 0 {
		return []byte(strings.Join(texts, "\n"))
	}
	return body
}

// lenient accepts in an upstream's JSON what redaction can deal with.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func appendString[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // invalid UTF-8 is replaced
	return dst
}
