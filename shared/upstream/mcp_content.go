package upstream

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ToolResult is the body of an MCP result.
type ToolResult struct {
	Content    []jsontext.Value `json:"content"`
	Structured jsontext.Value   `json:"structuredContent,omitzero"`
}

// Tool returns the parts of an MCP result.
func (r Result) Tool() (parts ToolResult) {
	if r.parts != nil {
		return *r.parts
	}
	_ = json.Unmarshal(r.Body, &parts, lenient) // this package wrote it
	return parts
}

// JSON returns what a result holds as JSON: the body of a JSON result, and for an MCP
// result its structured content, or else its only text block if that is JSON. Otherwise it is nil.
func (r Result) JSON() []byte {
	if r.Kind == JSON {
		return r.Body
	}
	if r.Kind == Binary && jsontext.Value(r.Body).IsValid(lenient) { // JSON that is not UTF-8
		return bytes.ToValidUTF8(r.Body, []byte("\uFFFD"))
	}
	if r.Kind != MCP {
		return nil
	}
	parts := r.Tool()
	if parts.Structured != nil {
		return parts.Structured
	}
	if texts := parts.texts(); len(texts) == 1 && jsontext.Value(texts[0]).IsValid(lenient) {
		return []byte(texts[0])
	}
	return nil
}

func (t ToolResult) texts() (texts []string) {
	for _, raw := range t.Content {
		var block struct {
			Type string `json:"type"`
			Text string `json:"text"`
		}
		if json.Unmarshal(raw, &block, lenient) == nil && block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return texts
}

// redactResult returns the body of an MCP result and puts its parts in result, or the fault for which it is withheld.
func (r *Request) redactResult(result *ToolResult, size int) (body []byte, fault string) {
	body = append(make([]byte, 0, size+16), `{"content":[`...)
	for i, block := range result.Content {
		if i > 0 {
			body = append(body, ',')
		}
		if block.Kind() != '{' {
			return nil, "the upstream's result has content that is not an object, so it was withheld"
		}
		start, ok := len(body), false
		if body, ok = r.appendBlock(body, block, true); !ok {
			return nil, "the upstream's result has binary content that holds a secret, so it was withheld"
		}
		result.Content[i] = slices.Clip(body[start:])
	}
	body = append(body, ']')
	if len(result.Structured) == 0 || result.Structured.Kind() == 'n' {
		result.Structured = nil
	} else {
		result.Structured = r.redactBody(result.Structured).Data
		body = append(append(body, `,"structuredContent":`...), result.Structured...)
	}
	return append(body, '}'), ""
}

// appendBlock redacts a content block, or the resource in one, a member at a
// time: a tool's paths are for what the block carries, not for its frame.
func (r *Request) appendBlock(out []byte, block jsontext.Value, outer bool) (_ []byte, ok bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(block), lenient)
	_, _ = dec.ReadToken() // block has been parsed as an object, so no read fails
	out = append(out, '{')
	for first := len(out); dec.PeekKind() == '"'; {
		token, _ := dec.ReadToken()
		name := token.String()
		value, _ := dec.ReadValue()
		if name == "_meta" {
			continue
		}
		if len(out) > first {
			out = append(out, ',')
		}
		start := len(out)
		out, ok = append(appendString(out, name), ':'), true
		switch kind := value.Kind(); {
		case kind == '{' && name == "resource" && outer:
			out, ok = r.appendBlock(out, value, false)
		case kind == '"' && (name == "data" || name == "blob"):
			out, ok = r.appendBase64(out, value)
		case kind == '"' && isFrame(name):
			out = r.appendText(out, value)
		default: // the name, too, may be a secret or mark one
			member := r.redactBody(bytes.Join([][]byte{{'{'}, out[start:], value, {'}'}}, nil)).Data
			out = append(out[:start], member[1:len(member)-1]...)
		}
		if !ok {
			return nil, false
		}
	}
	return append(out, '}'), true
}

func isFrame(name string) bool {
	switch name {
	case "type", "text", "uri", "mimeType", "name", "title", "description":
		return true
	}
	return false
}

// appendText redacts a JSON string, whose spelling stays if it holds no secret.
func (r *Request) appendText(out []byte, quoted jsontext.Value) []byte {
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // invalid UTF-8 is replaced
	redacted := r.redactBody(text).Data
	if err == nil && bytes.Equal(redacted, text) {
		return append(out, quoted...)
	}
	return appendString(out, redacted)
}

// appendBase64 judges data by what it decodes to. It fails for a secret in binary data, where a cut would corrupt the rest.
func (r *Request) appendBase64(out []byte, quoted jsontext.Value) (_ []byte, ok bool) {
	text, _ := jsontext.AppendUnquote(nil, quoted)
	data, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n"))
	// A credential may itself be valid base64.
	if credential := strings.TrimPrefix(r.credentialHeader(), "Bearer "); err != nil || credential != "" && bytes.Contains(text, []byte(credential)) {
		return r.appendText(out, quoted), true
	}
	if !utf8.Valid(data) || isBinary(data, "") {
		return append(out, quoted...), !r.containsSecret(data)
	}
	if redacted := r.redactBody(data); redacted.Count > 0 {
		return appendString(out, base64.StdEncoding.EncodeToString(redacted.Data)), true
	}
	return append(out, quoted...), true
}
