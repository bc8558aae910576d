package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/policy"
)

// Limits on a server's list of tools, over all of its pages.
const (
	maxListed      = 5000
	maxListedBytes = 16 << 20
	maxListTime    = 2 * time.Minute
)

// Definition is a tool as its MCP server describes it, with its strings redacted. A hint that the server leaves out is nil.
type Definition struct {
	Name, Title, Description string
	// Input is nil when the server gives no object as the schema.
	Input                             jsontext.Value
	ReadOnly, Destructive, Idempotent *bool
}

// ListTools reads every page of an MCP toolkit's tools, with a tenant's credential. A member of the
// wrong type counts as absent. An entry with no name, or the name of an earlier one, cannot be called and is left out.
func (c *Client) ListTools(ctx context.Context, toolkit *policy.Toolkit, tenant string) ([]Definition, error) {
	ctx, cancel := context.WithTimeout(ctx, maxListTime)
	defer cancel()
	r, err := c.Prepare(ctx, Call{Tool: &policy.Tool{Name: "tools/list", Toolkit: toolkit}, Tenant: tenant})
	if err != nil {
		return nil, err
	}
	delete(r.header, "Remit-Agent")
	delete(r.header, "Remit-Call")

	var tools []Definition
	names, cursors, size := map[string]bool{"": true}, map[string]bool{}, 0
	for cursor := ""; ; {
		page, pageSize, err := r.listPage(ctx, cursor)
		if err != nil {
			return nil, fmt.Errorf("listing the tools of %s: %w", toolkit.Name, err)
		}
		for _, raw := range page.Tools {
			if tool := r.definition(raw); !names[tool.Name] {
				names[tool.Name], tools = true, append(tools, tool)
			}
		}
		switch size, cursor = size+pageSize, page.NextCursor; {
		case len(tools) > maxListed || len(cursors) >= maxListed || size > maxListedBytes:
			return nil, fmt.Errorf("the tools of %s are past the limit of %d tools or pages, or %d MiB", toolkit.Name, maxListed, maxListedBytes>>20)
		case cursor == "":
			return tools, nil
		case cursors[cursor]:
			return nil, fmt.Errorf("the list of the tools of %s never ends: the upstream gave the same cursor twice", toolkit.Name)
		}
		cursors[cursor] = true
	}
}

type toolPage struct {
	Tools      []jsontext.Value `json:"tools"`
	NextCursor string           `json:"nextCursor"`
}

func (r *Request) listPage(ctx context.Context, cursor string) (page toolPage, size int, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(r.call.Tool.Toolkit.Timeout), maxListTime))
	defer cancel()
	call := rpcCall{method: "tools/list"}
	if cursor != "" {
		call.params = appendString([]byte(`"cursor":`), cursor)
	}
	answer := r.inSession(ctx, call)
	if answer.failure.Result.Status == http.StatusUnauthorized {
		r.forgetCredential()
	}
	if answer.result == nil {
		return page, 0, r.listError(answer.failure)
	}
	if json.Unmarshal(answer.result, &page, lenient) != nil || page.Tools == nil {
		return page, 0, errors.New("the upstream's answer is not a list of tools")
	}
	return page, len(answer.result), nil
}

func (r *Request) listError(failure Reply) error {
	text := cmp.Or(failure.Fault, "the upstream refused")
	if status := failure.Result.Status; status != 0 {
		text += fmt.Sprintf(" with status %d", status)
	}
	if body := bytes.TrimSpace(failure.Result.Body); len(body) > 0 {
		text += fmt.Sprintf(": %.300q", body)
	}
	if failure.Cause != nil {
		text += ": " + r.redactText(failure.Cause.Error())
	}
	return errors.New(text)
}

func (r *Request) definition(raw jsontext.Value) Definition {
	tool := as[map[string]jsontext.Value](r.redactStrings(raw))
	hints := as[map[string]jsontext.Value](tool["annotations"])
	d := Definition{
		Name: as[string](tool["name"]), Description: as[string](tool["description"]), Title: cmp.Or(as[string](tool["title"]), as[string](hints["title"])),
		ReadOnly: as[*bool](hints["readOnlyHint"]), Destructive: as[*bool](hints["destructiveHint"]), Idempotent: as[*bool](hints["idempotentHint"]),
	}
	if schema := tool["inputSchema"]; schema.Kind() == '{' {
		d.Input = schema
	}
	return d
}

// as returns the zero value for JSON of another type.
func as[T any](raw jsontext.Value) (zero T) {
	var v T
	if json.Unmarshal(raw, &v, lenient) != nil {
		return zero
	}
	return v
}

// redactStrings redacts each string by itself, since a schema's property named "password" holds none.
func (r *Request) redactStrings(raw jsontext.Value) (out []byte) {
	dec, at := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient), 0
	for {
		if dec.PeekKind() == '"' {
			quoted, _ := dec.ReadValue() // raw has been parsed
			end := int(dec.InputOffset())
			out, at = r.appendText(append(out, raw[at:end-len(quoted)]...), quoted), end
		} else if _, err := dec.ReadToken(); err != nil {
			return append(out, raw[at:]...)
		}
	}
}
