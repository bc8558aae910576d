package mcp

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/shared/gate"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/upstream"
)

// stateless is the first revision with no handshake. Its results name their type
// and their server, and its structuredContent need not be an object.
const stateless = "2026-07-28"

// toolResult is the result of tools/call. Its parts are JSON already: the SDK's own
// types would encode a large one several times over, and drop what they do not know.
type toolResult struct {
	sdk.ResultBase
	revision   string
	content    []jsontext.Value
	structured jsontext.Value
	// answer is zero for a refusal.
	answer gate.Answer
}

func textBlock(text []byte) jsontext.Value {
	block := append(make([]byte, 0, len(text)+len(text)/4+32), `{"type":"text","text":`...)
	block, _ = jsontext.AppendQuote(block, text) // invalid UTF-8 is replaced
	return append(block, '}')
}

func refusalResult(p *problem.Problem, revision string) *toolResult {
	return &toolResult{revision: revision, content: []jsontext.Value{textBlock(jsonval.Encode(p))}}
}

// resultForm is a way to carry a result. The later ones are for a result that is too large in the earlier ones.
type resultForm int

const (
	// fullForm has a JSON object twice: as text and as structuredContent.
	fullForm resultForm = iota
	// textForm leaves out structuredContent. No tool is listed with an output schema, so no client requires it.
	textForm
	// structuredForm leaves out the text, in which every quote is escaped.
	structuredForm
	// blobForm is an embedded resource in base64, which adds a third whatever the content.
	blobForm
)

// structuredSince is the first revision with structuredContent.
const structuredSince = "2025-06-18"

// buildResult returns nil if the result has no such form for a client of that revision.
func buildResult(answer gate.Answer, revision string, form resultForm) *toolResult {
	result, out := answer.Result, &toolResult{revision: revision, answer: answer}
	kind := jsontext.Value(result.Body).Kind()
	switch isJSON := result.Kind == upstream.JSON; {
	case form == blobForm && result.Kind != upstream.Binary:
		mediaType := "application/json"
		if result.Kind == upstream.Text {
			mediaType = "text/plain; charset=utf-8"
		}
		out.content = append(out.content, textBlock([]byte("The result is too large for a text block. It follows as an embedded resource.")), encodeBlob(answer, mediaType))
	case form == structuredForm && isJSON && (kind == '{' && revision >= structuredSince || revision >= stateless):
		out.content, out.structured = append(out.content, textBlock([]byte("The result is too large for a text block. It is in structuredContent."))), result.Body
	case form == textForm && isJSON && kind == '{':
		out.content = append(out.content, textBlock(result.Body))
	case form != fullForm:
		return nil
	case result.Kind == upstream.MCP:
		out.passOn(result.Tool())
	case result.Kind != upstream.Binary:
		if out.content = append(out.content, textBlock(result.Body)); isJSON && kind == '{' {
			out.structured = result.Body
		}
	case strings.HasPrefix(result.MediaType, "image/"):
		out.content = append(out.content, jsonval.Encode(&sdk.ImageContent{MIMEType: result.MediaType, Data: result.Body}))
	default:
		out.content = append(out.content, encodeBlob(answer, result.MediaType))
	}
	if len(result.Headers) > 0 { // a model is not shown _meta
		out.content = append(out.content, textBlock([]byte(`{"response_headers":`+string(jsonval.Encode(result.Headers))+`}`)))
	}
	return out
}

func encodeBlob(answer gate.Answer, mediaType string) jsontext.Value {
	return jsonval.Encode(&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "remit:call/" + answer.CallID, MIMEType: mediaType, Blob: answer.Result.Body}})
}

// passOn copies an MCP server's result, for a client whose revision may be older than that server's.
func (t *toolResult) passOn(parts upstream.ToolResult) {
	t.content = parts.Content
	switch {
	case parts.Structured == nil:
	case parts.Structured.Kind() == '{' || t.revision >= stateless:
		t.structured = parts.Structured
	case len(t.content) == 0:
		t.content = append(t.content, textBlock(parts.Structured))
	}
}

// measure returns the size of the result's variable parts.
func (t *toolResult) measure() payloadSize {
	size := measurePayload(t.structured, jsonval.Encode(t.answer.Result.Headers))
	for _, block := range t.content {
		size = size.add(measurePayload(block, []byte(",")))
	}
	return size
}

// size is about the length of the result's JSON.
func (t *toolResult) size() int {
	size := len(t.structured) + 256
	for _, block := range t.content {
		size += len(block) + 1
	}
	return size
}

func (t *toolResult) appendTo(out []byte) []byte {
	out = append(out, `{"content":[`...)
	for i, block := range t.content {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, block...)
	}
	out = append(out, ']')
	if t.structured != nil {
		out = append(append(out, `,"structuredContent":`...), t.structured...)
	}
	var meta []string
	if t.answer.CallID == "" {
		out = append(out, `,"isError":true`...)
	} else {
		meta = append(meta, `"remit/call_id":"`+t.answer.CallID+`"`)
	}
	if t.answer.Replayed {
		meta = append(meta, `"remit/replayed":true`)
	}
	if count := t.answer.Result.Redactions; count > 0 {
		meta = append(meta, `"remit/redactions":`+strconv.Itoa(count))
	}
	if headers := t.answer.Result.Headers; len(headers) > 0 {
		meta = append(meta, `"remit/headers":`+string(jsonval.Encode(headers)))
	}
	if t.revision >= stateless {
		out = append(out, `,"resultType":"complete"`...)
		meta = append(meta, `"`+sdk.MetaKeyServerInfo+`":{"name":"`+serverName+`","version":"`+serverVersion+`"}`)
	}
	if meta != nil {
		out = append(append(append(out, `,"_meta":{`...), strings.Join(meta, ",")...), '}')
	}
	return append(out, '}')
}

// MarshalJSON writes the result for the SDK.
func (t *toolResult) MarshalJSON() ([]byte, error) { return t.appendTo(make([]byte, 0, t.size())), nil }
