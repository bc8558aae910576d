// Package reference describes tools from the policy alone: a Markdown page for
// each, and an OpenAPI description of an agent's /call/ routes.
//
// It shows what an agent may know. Upstream addresses, rules and fixed arguments are left out.
package reference

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/shared/grant"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/scope"
)

// Page is the reference page of one tool.
type Page struct {
	policy  *policy.Policy
	version int
	tool    *policy.Tool
	fields  *policy.Fields
	// agent is nil on a page for every agent.
	agent *scope.Scope
	// keysHold is unset while the probes leave idempotency keys in doubt.
	keysHold bool
}

// Of returns the page of a whole tool. The version of a policy that is not applied is 0.
func Of(p *policy.Policy, version int, tool *policy.Tool) Page {
	return Page{policy: p, version: version, tool: tool, fields: tool.Fields([]string{"*"}), keysHold: true}
}

// For returns the page of a tool that an agent can reach, narrowed to its grant.
func For(s *scope.Scope, tool *policy.Tool, keysHold bool) Page {
	return Page{policy: s.Policy, version: s.Version, tool: tool, fields: s.Fields(tool), agent: s, keysHold: keysHold}
}

// Markdown writes the page.
func (p Page) Markdown() string {
	var d document
	tool, schema := p.tool, scope.SchemaOf(p.tool, p.fields)
	d.block("# %s", code(tool.Name))
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(tool.Description, "\r", ""), "\n\n") {
		if paragraph = text(paragraph); paragraph != "" {
			d.block("%s", paragraph)
		}
	}
	d.table([]string{"Fact", "Value"}, p.facts())

	hints := scope.Hints(tool, p.keysHold)
	d.block("## Hints")
	d.table([]string{"Hint", "Value"}, [][]string{
		{"`readOnlyHint`", strconv.FormatBool(hints.ReadOnly)}, {"`destructiveHint`", strconv.FormatBool(hints.Destructive)},
		{"`idempotentHint`", strconv.FormatBool(hints.Idempotent)}, {"`openWorldHint`", strconv.FormatBool(hints.OpenWorld)},
	})

	d.block("## Parameters")
	if note, ok := schema["description"].(string); ok {
		d.block("%s", text(note))
	}
	if rows, all := parameters(schema); len(rows) == 0 {
		d.block("None.")
	} else if d.table([]string{"Name", "Type", "Required", "Description"}, rows); !all {
		d.block("Deeper fields are in the tool's `inputSchema`.")
	}

	d.block("## Example")
	if args, ok := p.example(schema); ok {
		d.json(jsonval.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": jsonval.Object{"name": tool.Name, "arguments": args}})
	} else {
		d.block("No valid call could be made from the schema. Add `examples` to its arguments in the policy.")
	}

	d.block("## Returns")
	d.block("%s", p.returns())
	d.block("## Failures")
	d.block("Over `/call/` a failure is `application/problem+json`. Over MCP a 401 stays an HTTP 401, and any other is an `isError` result with the same JSON.")
	d.table([]string{"Code", "Status", "Cause", "Action"}, p.failures())
	return d.String()
}

// Index is a table of a policy's tools that links to their pages, each named for its tool.
func Index(tools []*policy.Tool) string {
	var d document
	var rows [][]string
	for _, tool := range tools {
		rows = append(rows, []string{fmt.Sprintf("[%s](%s.md)", code(tool.Name), tool.Name), code(tool.Toolkit.Name), status(tool), access(tool)})
	}
	d.block("# Tools")
	d.table([]string{"Tool", "Toolkit", "Status", "Access"}, rows)
	return d.String()
}

func status(tool *policy.Tool) string {
	if tool.Toolkit.Paused {
		return "paused"
	}
	if tool.Deprecated != nil {
		return "deprecated"
	}
	return "active"
}

func access(tool *policy.Tool) string {
	if tool.Write() {
		return fmt.Sprintf("write, with the capability %s, on the entity %s", code(tool.Capability), code(tool.Entity))
	}
	return "read, in the domain " + code(tool.Domain)
}

func (p Page) facts() [][]string {
	tool, call := p.tool, scope.EndpointOf(p.tool)
	version := strconv.Itoa(p.version)
	if p.version == 0 {
		version = "not applied; digest " + code(p.policy.Digest())
	}
	endpoints := []string{"/mcp/", "/mcp/readonly/"}
	if tool.Write() {
		endpoints = endpoints[:1]
	}
	rows := [][]string{
		{"Status", status(tool)}, {"Access", access(tool)}, {"API contract", scope.Contract}, {"Capability version", version},
		{"Endpoints", codes(append(endpoints, call.Method+" "+call.Path))},
	}
	if d := tool.Deprecated; d != nil {
		rows = append(rows, []string{"Deprecation", text(d.String())})
	}
	for _, entity := range tool.Pool.Entities() {
		record := "The " + code(entity) + " that owns the record"
		if argument, direct := tool.Pool.Arguments[entity]; direct {
			record = "The " + code(entity) + " in " + code(argument)
		}
		rows = append(rows, []string{"Pool", record + " must be in the grant's pool"})
	}
	if tool.Cost != nil {
		rows = append(rows, []string{"Cost", "Counts against the budget; `explain_call` gives the price"})
	}
	if len(tool.QAFields) > 0 {
		rows = append(rows, []string{"Held without", codes(tool.QAFields)})
	}
	return rows
}

func (p Page) returns() string {
	words := "The upstream's reply. JSON comes as one text block, and as `structuredContent` when it is an object. Over `/call/` it is the body, with the upstream's status."
	if p.tool.Toolkit.MCP != "" {
		words = "The upstream tool's content, and its `structuredContent` if it has any."
	}
	if words += " Secrets are redacted"; p.tool.Redaction == policy.RedactionKnownFormats {
		words += " if they have a known format"
	} else if len(p.tool.Keep) > 0 {
		words += " (in " + codes(p.tool.Keep) + " only if they have a known format)"
	}
	if len(p.tool.Redact) > 0 {
		words += ", and so are these fields: " + codes(p.tool.Redact)
	}
	if len(p.tool.ExposeHeaders) > 0 {
		words += ". These response headers are passed on: " + codes(p.tool.ExposeHeaders)
	}
	return words + "."
}

func (p Page) pool(entity string) grant.Records {
	if p.agent == nil {
		return grant.Records{}
	}
	return p.agent.Pool[entity]
}
