package finder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/shared/audit"
	"github.com/remit-gateway/remit/shared/drift"
	"github.com/remit-gateway/remit/shared/ident"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/tenant"
	"github.com/remit-gateway/remit/shared/upstream"
)

// listTime is how long one upstream has to list its tools.
const listTime = 30 * time.Second

// toolkits compares each MCP upstream after the cursor with its pinned tools. One that is paused, or that no tenant can reach, is left alone.
func (f *finder) toolkits(ctx context.Context) error {
	last, resumed := strings.CutPrefix(f.Cursor, toolkitsMark+" ")
	client := upstream.NewClient(f.Platform)
	for _, name := range slices.Sorted(maps.Keys(f.live.Policy.Toolkits)) {
		toolkit := f.live.Policy.Toolkits[name]
		if toolkit.MCP == "" || toolkit.Paused || resumed && name <= last {
			continue
		}
		as, err := f.user(ctx, toolkit)
		if err != nil {
			return err
		}
		if as == "" {
			continue
		}
		listing, cancel := context.WithTimeout(ctx, listTime)
		live, err := client.ListTools(listing, toolkit, as)
		cancel()
		var findings []audit.Finding
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			findings = []audit.Finding{{
				Kind: UpstreamUnreachable, Subject: name, Advice: "Check the toolkit's address and credential.",
				Detail: fmt.Sprintf("Toolkit %s could not be compared with its upstream, as tenant %s: %+.200q.", name, as, client.Redactor(nil).RedactText(err.Error())),
			}}
		default:
			findings = driftFindings(name, drift.Compare(toolkit, live))
		}
		if err := f.Report(ctx, findings...); err != nil {
			return err
		}
		if err := f.Checkpoint(ctx, toolkitsMark+" "+name); err != nil {
			return err
		}
	}
	return nil
}

// user returns the first tenant that can reach a toolkit, or "".
func (f *finder) user(ctx context.Context, toolkit *policy.Toolkit) (string, error) {
	tools := slices.Collect(maps.Values(toolkit.Tools))
	for t, err := range tenant.List(ctx, f.Table).All() {
		if err != nil {
			return "", err
		}
		if kit := f.live.Policy.AccountKits[t.AccountKit]; kit != nil && !t.Paused && ident.Valid(t.ID) && slices.ContainsFunc(tools, kit.Connects) {
			return t.ID, nil
		}
	}
	return "", nil
}

// driftFindings has one finding for each pinned tool that changed. Of the upstream's own text it shows only where a schema differs.
func driftFindings(toolkit string, changes []drift.Change) (findings []audit.Finding) {
	news := map[string][]string{}
	for _, c := range changes {
		switch c.Kind {
		case drift.Gone:
			news[c.Tool] = append(news[c.Tool], "it is gone")
		case drift.Description:
			news[c.Tool] = append(news[c.Tool], "its description")
		case drift.Schema:
			news[c.Tool] = append(news[c.Tool], fmt.Sprintf("its schema at %+.60q", c.At))
		case drift.New: // no agent can reach it
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(news)) {
		findings = append(findings, audit.Finding{
			Kind: UpstreamDrift, Subject: tool,
			Detail: fmt.Sprintf("The upstream of toolkit %s differs from the pinned tool %s: %s.", toolkit, tool, some(news[tool], "%s")),
			Advice: "Agents still see the pinned definition. Review the change with remit import mcp --policy.",
		})
	}
	return findings
}
