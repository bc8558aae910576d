package scope

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/shared/grant"
	"github.com/remit-gateway/remit/shared/ident"
	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/money"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/redact"
	"github.com/remit-gateway/remit/shared/wire"
)

// Verdict is the decision on a call, and the policy line behind it.
type Verdict struct {
	// Refusal is nil when the call is allowed.
	Refusal *problem.Problem
	// Args are an allowed call's arguments with its fixed ones, and Wire is the request that carries them.
	Args jsonval.Object
	Wire wire.Request
	// Hold is set on an allowed call that must wait for an approver.
	Hold *problem.Problem
	// Cost is what an allowed call reserves.
	Cost money.Amount
	// UniqueValue is what the tool's unique_by gives for an allowed call.
	UniqueValue string
	// Rule is a file and line. It is empty when no line of the policy is the cause.
	Rule string
}

func (s *Scope) refuse(rule []string, code problem.Code, format string, args ...any) Verdict {
	v := Verdict{Refusal: problem.New(code, format, args...)}
	if rule != nil {
		v.Rule = s.Policy.Position(rule...)
	}
	return v
}

func toolRule(tool *policy.Tool, key string) []string {
	return []string{"toolkits", tool.Toolkit.Name, "tools", tool.Name, key}
}

// LocateToolRule returns the file and line of one of a tool's keys, for a refusal that the gate makes.
func (s *Scope) LocateToolRule(tool *policy.Tool, key string) string {
	return s.Policy.Position(toolRule(tool, key)...)
}

// classRule is the line that gives the class a tool, or would.
func (s *Scope) classRule(tool *policy.Tool) []string {
	if tool.Write() {
		return []string{"classes", s.Agent.Grant.Class, "capabilities"}
	}
	return []string{"classes", s.Agent.Grant.Class, "reads"}
}

// Halted refuses every tool when the cause is not any one tool's.
func (s *Scope) Halted() Verdict {
	switch notAfter := s.NotAfter(); {
	case s.Status() != Live:
		return Verdict{Refusal: s.Ended()}
	case notAfter != nil && !s.Now.Before(*notAfter) && !s.ignoresPauses:
		return s.refuse([]string{"lifetimes", "snapshot"}, problem.SnapshotStale, "the applied policy lapsed at %s", notAfter.Format(time.RFC3339))
	case s.Tenant.Paused && !s.ignoresPauses:
		return s.refuse(nil, problem.Paused, "tenant %s is paused", s.Tenant.ID)
	case s.Kit() == nil:
		return s.refuse(nil, problem.ToolNotAllowed, "the policy no longer has the tenant's account kit, %s", s.Tenant.AccountKit)
	case s.Class() == nil:
		return s.refuse(nil, problem.CapabilityDenied, "the policy no longer has the grant's class, %s", s.Agent.Grant.Class)
	case s.Agent.Grant.Parent != "" && !s.Class().MayDelegate:
		return s.refuse([]string{"classes", s.Agent.Grant.Class}, problem.CapabilityDenied, "class %s may no longer delegate, and this token is a child's", s.Agent.Grant.Class)
	}
	return Verdict{}
}

// obstacle returns what keeps the agent from a tool, whatever the arguments, or
// nil. It is a function so that listing thousands of tools words no refusal.
func (s *Scope) obstacle(tool *policy.Tool) func() Verdict {
	kit, class := s.Kit(), s.Class()
	switch {
	case s.Halted().Refusal != nil:
		return s.Halted
	case !kit.Connects(tool):
		return func() Verdict {
			return s.refuse([]string{"account_kits", kit.Name, "connections"}, problem.ToolNotAllowed, "account kit %s does not connect %s", kit.Name, tool.Name)
		}
	case s.ReadOnly && tool.Write():
		return func() Verdict {
			return s.refuse(toolRule(tool, "capability"), problem.ReadOnlyEndpoint, "%s is a write, and this endpoint only reads", tool.Name)
		}
	case !class.Allows(tool):
		return func() Verdict {
			if tool.Write() {
				return s.refuse(s.classRule(tool), problem.CapabilityDenied, "class %s lacks the capability %s, which %s needs", class.Name, tool.Capability, tool.Name)
			}
			return s.refuse(s.classRule(tool), problem.CapabilityDenied, "class %s may not read the domain %s, which %s is in", class.Name, tool.Domain, tool.Name)
		}
	case tool.Ended(s.Now):
		return func() Verdict {
			v := s.refuse(append(toolRule(tool, "deprecated"), "sunset"), problem.ToolSunset, "%s reached its sunset at %s", tool.Name, tool.Deprecated.Sunset)
			if successor := tool.Deprecated.Successor; successor != "" {
				v.Refusal.Detail += ", and its successor is " + successor
			}
			return v
		}
	case !s.Agent.Grant.Keeps(tool):
		return func() Verdict {
			return s.refuse(nil, problem.CapabilityDenied, "%s needs %s, which was not delegated to this token", tool.Name, tool.Domain+tool.Capability)
		}
	case tool.Toolkit.Paused && !s.ignoresPauses:
		return func() Verdict {
			return s.refuse([]string{"toolkits", tool.Toolkit.Name, "paused"}, problem.Paused, "toolkit %s is paused", tool.Toolkit.Name)
		}
	}
	for _, entity := range tool.Pool.Entities() {
		if s.Pool[entity].Empty() {
			return func() Verdict {
				return s.refuse(toolRule(tool, "pool"), problem.PoolDenied, "the grant's pool has no %s records, which %s needs", entity, tool.Name)
			}
		}
	}
	return nil
}

// Reach decides whether the agent may call a tool at all.
func (s *Scope) Reach(tool *policy.Tool) Verdict {
	if obstacle := s.obstacle(tool); obstacle != nil {
		return obstacle()
	}
	return Verdict{}
}

// Decide decides a call, but for the look-ups of its tool's pool, which are the gate's to make.
func (s *Scope) Decide(tool *policy.Tool, args jsonval.Object) Verdict {
	if v := s.Reach(tool); v.Refusal != nil {
		return v
	}
	args, sent, v := s.layOut(tool, args)
	if v.Refusal != nil {
		return v
	}
	for _, check := range [...]func(*policy.Tool, jsonval.Object) Verdict{s.checkPool, s.checkFields, s.checkNewOwners, s.checkDeny} {
		if v := check(tool, args); v.Refusal != nil {
			return v
		}
	}
	v = s.terms(tool, args)
	v.Args, v.Wire = args, sent
	return v
}

// layOut adds the fixed arguments, checks the whole, and builds the request.
func (s *Scope) layOut(tool *policy.Tool, given jsonval.Object) (args jsonval.Object, sent wire.Request, v Verdict) {
	if name := tool.Claimed(given); name != "" {
		return nil, sent, s.refuse(toolRule(tool, "fixed"), problem.InvalidInput, "argument %.120q is not declared", name)
	}
	args, err := tool.Complete(s.Vars(given))
	if err != nil {
		return nil, sent, s.refuse(toolRule(tool, "fixed"), problem.RuleDenied, "%s cannot be set up for this tenant and agent: %s", tool.Name, err)
	}
	if v = s.checkInput(tool, args); v.Refusal != nil {
		return nil, sent, v
	}
	if args, err = tool.PlainIDs(args); err != nil {
		return nil, sent, s.refuse(toolRule(tool, "pool"), problem.InvalidInput, "%s", err)
	}
	if sent, err = wire.Build(s.Policy, tool, args); err != nil {
		v = s.refuse(toolRule(tool, "route"), problem.InvalidInput, "%s", err)
	}
	return args, sent, v
}

// LookupCall returns the read that finds the owner of a call's record. It is the
// gateway's own, so the agent need not be allowed to make it.
func (s *Scope) LookupCall(tool *policy.Tool, lookup policy.Lookup, args jsonval.Object) (*policy.Tool, Verdict) {
	read, given := s.Policy.Tool(lookup.Read), jsonval.Object{}
	for theirs, ours := range lookup.With {
		given[theirs], _ = tool.Lookup(args, ours)
	}
	args, sent, v := s.layOut(read, given)
	v.Args, v.Wire = args, sent
	return read, v
}

func (s *Scope) checkInput(tool *policy.Tool, args jsonval.Object) Verdict {
	if err := tool.Validate(args); err != nil {
		return s.refuse(toolRule(tool, "input"), problem.InvalidInput, "%s", err)
	}
	if jsonval.AnyString(args, ident.Carries) {
		return s.refuse(nil, problem.InvalidInput, "the arguments carry a Remit token or key, which no upstream may see")
	}
	if !tool.Write() || !redact.ContainsMarker(args) {
		return Verdict{}
	}
	v := s.refuse(nil, problem.InvalidInput, "the arguments carry %s, plain or encoded; if it came from a result, writing it would destroy the secret that it replaces", redact.Marker)
	v.Refusal.Fields = slices.DeleteFunc(slices.Sorted(maps.Keys(args)), func(name string) bool { return !redact.ContainsMarker(jsonval.Object{name: args[name]}) })
	v.Refusal.Hint = "Use a tool that changes only the other fields or lines, or ask an owner to make this change. Do not blank or omit the value " +
		"in a write that replaces the whole record: that erases it too. In text of your own, write the word without brackets."
	return v
}

func (s *Scope) checkPool(tool *policy.Tool, args jsonval.Object) Verdict {
	for _, entity := range slices.Sorted(maps.Keys(tool.Pool.Arguments)) {
		argument := tool.Pool.Arguments[entity]
		value, _ := tool.Lookup(args, argument)
		values, isList := value.([]any)
		// An empty list names no record, and to many APIs that means all of them.
		if !isList || len(values) == 0 {
			values = []any{value}
		}
		for _, value := range values {
			id, ok := grant.ID(value)
			if !ok {
				return s.refuse(toolRule(tool, "pool"), problem.PoolDenied, "%s names no %s", argument, entity)
			}
			if !s.Pool[entity].Has(id) {
				return s.refuse(toolRule(tool, "pool"), problem.PoolDenied, "%s %.256q is not in the grant's pool", entity, id)
			}
		}
	}
	return Verdict{}
}

// checkNewOwners refuses a write that would give its record an owner outside the pool.
func (s *Scope) checkNewOwners(tool *policy.Tool, args jsonval.Object) Verdict {
	if !tool.Write() || len(tool.Pool.Lookups) == 0 {
		return Verdict{}
	}
	for _, entity := range slices.Sorted(maps.Keys(tool.Pool.Lookups)) {
		if s.Pool[entity].All {
			continue
		}
		for _, argument := range tool.FindOwnerArguments(entity, args) {
			if id, ok := grant.ID(argument.Value); !ok || !s.Pool[entity].Has(id) {
				return s.refuse(toolRule(tool, "pool"), problem.PoolDenied,
					"argument %.120q would move the record out of the grant's pool: its value is not a %s in that pool", argument.Name, entity)
			}
		}
	}
	return Verdict{}
}

func (s *Scope) checkFields(tool *policy.Tool, args jsonval.Object) Verdict {
	if !tool.Write() {
		return Verdict{}
	}
	denied := s.Fields(tool).Denied(args)
	if len(denied) == 0 {
		return Verdict{}
	}
	class := s.Agent.Grant.Class
	v := s.refuse([]string{"classes", class, "writable_fields", tool.Entity}, problem.FieldDenied,
		"class %s may not write these fields of %s: %s", class, tool.Entity, strings.Join(denied, ", "))
	v.Refusal.Fields = denied
	return v
}

// Vars are what a rule sees of a call. To rules a child is its root, or it could slip past one that names its parent.
func (s *Scope) Vars(args jsonval.Object) policy.Vars {
	return policy.Vars{Args: args, Tenant: s.Tenant.ID, Agent: grant.Root(s.Agent.Name)}
}

// checkDeny does not quote the rule, which may name other tenants.
func (s *Scope) checkDeny(tool *policy.Tool, args jsonval.Object) Verdict {
	if tool.Deny == nil {
		return Verdict{}
	}
	switch denied, err := tool.Deny.Bool(s.Vars(args)); {
	case err != nil:
		return s.refuse(toolRule(tool, "deny"), problem.RuleDenied, "the deny rule of %s failed on these arguments: %s", tool.Name, err)
	case denied:
		return s.refuse(toolRule(tool, "deny"), problem.RuleDenied, "the deny rule of %s refuses these arguments", tool.Name)
	}
	return Verdict{}
}
