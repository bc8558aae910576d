package mcp

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/shared/gate"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/upstream"
)

// serveCall is the plain HTTP door.
func (f *function) serveCall(w http.ResponseWriter, r *http.Request) error {
	caller, err := f.authenticate(r)
	if err != nil {
		return err
	}
	body, unreadable := readBody(w, r)
	if caller, err = f.reauthenticateAfterDelay(r, caller); err != nil {
		return err
	}
	req := readCall(r, caller.Policy, body, unreadable)
	maps.Copy(w.Header(), f.deprecation(caller.Policy.Tool(req.Tool)))
	answer, err := f.Call(r.Context(), caller, req)
	if err != nil {
		return err
	}
	result := answer.Result
	if err := checkCallSize(answer); err != nil {
		return err
	}
	for name, value := range result.Headers {
		if own := w.Header().Get(name); own == "" { // the gateway's own stand
			w.Header().Set(name, value)
		} else if name == "Link" { // the upstream's may lead to the next page
			w.Header().Set(name, value+", "+own)
		}
	}
	w.Header().Set("Remit-Call", answer.CallID)
	if result.Redactions > 0 {
		w.Header().Set("Remit-Redactions", strconv.Itoa(result.Redactions))
	}
	if answer.Replayed {
		w.Header().Set(replayedHeader, "true")
	}
	// An upstream's own type could make a browser run its reply as a page of this origin.
	switch result.Kind {
	case upstream.JSON, upstream.MCP:
		w.Header().Set("Content-Type", "application/json")
	case upstream.Binary:
		w.Header().Set("Content-Type", "application/octet-stream")
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	w.WriteHeader(result.Status)
	_, _ = w.Write(result.Body)
	return nil
}

// readCall matches a request to its tool. unreadable is why there is no body, if reading it failed.
func readCall(r *http.Request, p *policy.Policy, body []byte, unreadable *problem.Problem) gate.Request {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/call/"), "/")
	var tool *policy.Tool
	var params map[string]string
	if toolkit := p.Toolkits[name]; toolkit != nil {
		tool, params = toolkit.Match(r.Method, "/"+path)
	}
	if tool == nil {
		return gate.Request{
			Tool: r.Method + " " + r.URL.Path,
			Unreadable: problem.New(problem.NotFound, "no tool has the route %.10s %.200q", r.Method, r.URL.Path).
				WithHint("Call my_capabilities on /mcp/ to see this token's routes."),
		}
	}
	req := gate.Request{Tool: tool.Name, KeyHeader: r.Header.Values(keyHeader), Unreadable: unreadable}
	if unreadable == nil {
		req.Args, req.Unreadable = readArguments(r, body, tool, params)
	}
	return req
}

// readArguments gathers a call's arguments from its JSON body, its path and its query.
func readArguments(r *http.Request, body []byte, tool *policy.Tool, params map[string]string) (jsonval.Object, *problem.Problem) {
	args, unreadable := gate.ParseArguments(body)
	if unreadable != nil {
		return nil, unreadable
	}
	texts, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "the query cannot be read: %s", err)
	}
	twice := func(name string) *problem.Problem {
		return problem.New(problem.InvalidInput, "duplicate key %.80q: it is in more than one of the path, the query and the body", name)
	}
	for name, value := range params {
		if texts.Has(name) {
			return nil, twice(name)
		}
		texts.Set(name, value)
	}
	for name, values := range texts {
		if _, inBody := args[name]; inBody {
			return nil, twice(name)
		}
		if args[name], err = tool.FromText(name, values); err != nil {
			return nil, problem.New(problem.InvalidInput, "%s", err)
		}
	}
	return args, nil
}
