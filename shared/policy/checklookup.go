package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/redact"
)

// checkLookups runs once every tool has had its own checks.
func (t *placed) checkLookups(tools map[string]*placed) {
	for _, entity := range slices.Sorted(maps.Keys(t.Pool.Lookups)) {
		lookup, at := t.Pool.Lookups[entity], t.at.get("pool", entity)
		at.checkLabel(entity)
		switch read := tools[lookup.Read]; {
		case read == nil:
			at.get("read").fail("there is no tool %.80q%s", lookup.Read, at.suggestName(lookup.Read, maps.Keys(tools)))
		case read.Write() || read.Cost != nil || read.Toolkit != t.Toolkit:
			at.get("read").fail("%s must be a read of the same toolkit, with no cost", lookup.Read)
		default:
			t.reads = append(t.reads, read)
			t.checkWith(at.get("with"), lookup.With, read)
			at.get("at").checkOwnerPath(lookup.At, read.Tool)
		}
	}
}

// checkWith checks that the tool's arguments make a valid call of the read.
func (t *placed) checkWith(c cursor, with map[string]string, read *placed) {
	for theirs, ours := range with {
		at := c.get(theirs)
		var given shape
		t.identifier(at, ours, "a string or an integer", func(_ []string, value shape) bool {
			given = value
			return value.only("string", "integer")
		})
		if !read.sound || !read.topLevel(at, theirs) {
			continue
		}
		if taken, _ := read.shape().member(theirs); read.Fixed[theirs] != nil {
			at.fail("%s has that argument fixed", read.Name)
		} else if !taken.kinds().may(given.kinds()...) {
			at.fail("argument %.80q is %s, but %s takes %s", ours, strings.Join(given.types(), " or "), read.Name, strings.Join(taken.types(), " or "))
		}
	}
	if !c.meter.charge(read.schema.subschemaCount / 4) {
		return
	}
	for _, name := range read.Arguments() {
		if read.sound && read.schema.outline().requires([]string{name}) && with[name] == "" && read.Fixed[name] == nil {
			c.fail("%s also requires %s", read.Name, name)
		}
	}
}

// checkOwnerPath checks that a look-up can find an id at that path of the read's redacted result.
func (c cursor) checkOwnerPath(path string, read *Tool) {
	keys := strings.Split(path, ".")
	isIndex := func(key string) bool { return key == "*" || len(key) < 3 && strings.Trim(key, "0123456789") == "" }
	if !validResultPath(path) || slices.ContainsFunc(keys, isIndex) {
		c.fail("%.80q must be keys joined by dots: it leads to one id through objects, and not into an array", path)
		return
	}
	result := string(jsonval.Encode(jsonval.With(nil, keys, "c-1042")))
	if redact.New(read.GetRedactionOptions()).RedactText(result) != result {
		c.fail("redaction hides %.80q in the result of %s, by its name or by that tool's `redact`, so no owner would be found", path, read.Name)
	}
}
