package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func (t *placed) check() {
	c := t.at
	if c.meter.isExceeded() {
		return
	}
	if !validName(t.Name, "_-") {
		c.fail("a tool's name must be at most %d characters of A-Z, a-z, 0-9, _ and -", maxName)
	}
	if slices.Contains([]string{"my_capabilities", "my_limits", "explain_call", "check_call"}, t.Name) {
		c.fail("the name belongs to a built-in tool")
	}
	if description := c.need("description", "tell agents what the tool does"); !description.absent && strings.TrimSpace(t.Description) == "" {
		description.fail("must not be blank")
	}
	t.checkKind()
	t.sound = (!c.has("input") || !c.get("input").reported) && t.checkInput()
	t.checkRoute()
	t.checkWire()
	t.checkPool()
	c.get("idempotency").oneOf("optional", "required")
	c.get("redact").names(cursor.checkResultPath)
	c.checkRedaction()
	c.get("qa_fields").names(func(item cursor, name string) { t.argument(item, name) })
	t.checkRule("deny", t.Deny)
	t.checkRule("approval", t.Approval)
	t.checkRule("cost_cents", t.Cost)
	t.checkRule("settle_cents", t.Settle)
	t.checkRule("failed_when", t.FailedWhen)
	t.checkRule("unique_by", t.UniqueBy)
	if t.Cost == nil {
		c.forbid("needs `cost_cents`, which it lowers", "settle_cents")
	}
}

func (t *placed) checkKind() {
	c := t.at
	switch read, write := c.has("domain"), c.has("capability"); {
	case read && write:
		c.fail("has both `domain` and `capability`: a tool is a read or a write")
	case read:
		c.forbid("is only for a write, and this tool has a `domain`", "entity", "destructive", "qa_fields", "idempotency", "upstream_idempotent", "unique_by")
	case write:
		if c.need("entity", "name the kind of record that it writes").absent {
			c.lost.Store(true)
		}
		c.need("pool", "every write states {entity: argument}, or `pool: none`")
	default:
		c.fail("has neither `domain` (a read) nor `capability` (a write)")
		c.lost.Store(true)
	}
	for key, name := range map[string]string{"domain": t.Domain, "capability": t.Capability, "entity": t.Entity} {
		if name != "" {
			c.get(key).checkLabel(name)
		}
	}
}

// checkLabel checks the name of a domain, a capability or an entity.
func (c cursor) checkLabel(name string) {
	if name == "" || len(name) > 2*maxName || !madeOf(name, "_-.:/") {
		c.fail("%.80q must be at most %d letters, digits and _ - . : /", name, 2*maxName)
	}
}

func (t *placed) checkInput() bool {
	if t.schema.subschemaCount > MaxSubschemas {
		t.at.get("input").fail("has more than the limit of %d subschemas", MaxSubschemas)
		return false
	}
	root := t.schema.outline()
	faults := slices.Clone(t.schema.faults)
	if len(faults) == 0 {
		_, err := t.schema.compile()
		faults = compileFaults(err)
	}
	if len(faults) == 0 {
		for _, p := range root.shape {
			faults = append(faults, t.at.topLevelFaults(p, root.shape)...)
		}
	}
	for _, f := range faults {
		t.at.get("input").get(f.path...).fail("bad schema: %s", f.cause)
	}
	return len(faults) == 0
}

func compileFaults(err error) []fault {
	if err == nil {
		return nil
	}
	if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](meta.Err); ok {
			return metaFaults(invalid)
		}
	}
	return []fault{{cause: err.Error()}}
}

// metaFaults returns one fault for each keyword that JSON Schema's own schema refuses.
func metaFaults(e *jsonschema.ValidationError) (faults []fault) {
	if keyword := e.ErrorKind.KeywordPath(); len(e.Causes) == 0 || len(keyword) > 0 && keyword[0] != "allOf" && !strings.HasPrefix(keyword[0], "$") {
		f := explain(e)
		return []fault{{f.path, strings.TrimSuffix(f.cause, orAnother)}}
	}
	for _, cause := range e.Causes {
		faults = append(faults, metaFaults(cause)...)
	}
	return faults
}

func (c *checker) topLevelFaults(p *part, top shape) (faults []fault) {
	if len(p.types) > 0 && !slices.Equal(p.types, []string{"object"}) {
		faults = append(faults, fault{below(p.path, "type"), "the top level must be of type object"})
	}
	if p.open {
		faults = append(faults, fault{below(p.path, "additionalProperties"), "the top level cannot allow additionalProperties or patternProperties: declare every argument"})
	}
	if sub := p.properties[KeyArgument]; sub != nil {
		faults = append(faults, fault{sub.path, KeyArgument + " is the gateway's own argument, and no tool may declare it"})
	}
	for _, key := range p.required {
		if _, declared := top.member(key); !declared {
			faults = append(faults, fault{below(p.path, "required"), "requires `" + key + "`, which is not among its properties" + c.suggestArgument(key, top)})
		}
	}
	return faults
}

// argument resolves a name that must lead to one value. The path is nil if there is nothing more to check.
func (t *placed) argument(at cursor, name string) ([]string, shape) {
	if !t.sound {
		return nil, nil
	}
	path, value := t.shape().resolve(name, false)
	if path == nil {
		if inArray, _ := t.shape().resolve(name, true); inArray != nil {
			at.fail("argument %.80q is inside an array, so it is not one value", name)
		} else {
			at.fail("the tool's input declares no argument %.80q%s", name, at.suggestArgument(name, t.shape()))
		}
	}
	return path, value
}

// identifier checks an argument that names a record.
func (t *placed) identifier(at cursor, name, types string, fits func(path []string, value shape) bool) {
	path, value := t.argument(at, name)
	if path == nil {
		return
	}
	if !t.schema.outline().requires(path) {
		at.fail("argument %.80q must be required in the tool's input", name)
	}
	if !fits(path, value) {
		at.fail("argument %.80q must be %s", name, types)
	}
}

func (t *placed) checkRoute() {
	c := t.at
	if t.Toolkit.MCP != "" && t.Toolkit.URL == "" {
		c.forbid("a tool of an MCP toolkit has no route", "route")
		return
	}
	if t.Toolkit.URL != "" && t.Toolkit.MCP == "" {
		c.forbid("is only for a tool of an MCP toolkit", "upstream_name")
		c.need("route", "give a method and a path, such as GET /contracts")
	}
	if t.Route.Path == "" {
		return
	}
	if err := t.Route.check(); err != nil {
		c.get("route").fail("%v", err)
		return
	}
	for _, name := range t.Route.Params() {
		if t.Fixed[name] != nil {
			continue
		}
		t.identifier(c.get("route"), name, "a top-level string, integer, number or boolean, or an array of those", func(path []string, value shape) bool {
			scalars := []string{"string", "integer", "number", "boolean"}
			return len(path) == 1 && (value.only(scalars...) || value.only("array") && value.item(0).only(scalars...))
		})
	}
}

func (t *placed) checkPool() {
	for entity, name := range t.Pool.Arguments {
		at := t.at.get("pool", entity)
		at.checkLabel(entity)
		t.identifier(at, name, "a string, an integer or an array of those", func(_ []string, value shape) bool {
			return value.only("string", "integer") || value.only("string", "integer", "array") && value.item(0).only("string", "integer")
		})
	}
}

// validResultPath reports whether a path into a result is keys, or *, joined by dots.
func validResultPath(path string) bool {
	return !slices.ContainsFunc(strings.Split(path, "."), func(key string) bool {
		return key == "" || key == "$" || key != "*" && strings.ContainsAny(key, "*[]")
	})
}
