package policy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/shared/jsonval"
)

// inherit gives a tool its toolkit's fixed arguments, exposed headers and redaction settings, and declares the fixed arguments in its input.
func (t *Tool) inherit(toolkit *Toolkit) {
	t.ExposeHeaders = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.ExposeHeaders, toolkit.ExposeHeaders))))
	t.Keep, t.Redaction = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Keep, toolkit.Keep)))), cmp.Or(t.Redaction, toolkit.Redaction)
	for name, rule := range toolkit.Fixed {
		if t.Fixed[name] == nil {
			put(&t.Fixed, name, rule)
		}
	}
	if len(t.Fixed) == 0 {
		return
	}
	parsed, _ := jsonval.Parse(t.Input)
	input, _ := parsed.(jsonval.Object)
	if properties, ok := input["properties"].(jsonval.Object); ok {
		for name := range t.Fixed {
			if properties[name] == nil {
				properties[name] = jsonval.Object{}
				t.added = append(t.added, name)
			}
		}
		t.Input = jsonval.Encode(input)
	}
}

// Claimed returns an argument in args that only the gateway may set, or "".
func (t *Tool) Claimed(args jsonval.Object) string {
	for _, fixed := range slices.Sorted(maps.Keys(t.Fixed)) {
		for name := range args {
			if strings.EqualFold(name, fixed) {
				return name
			}
		}
	}
	return ""
}

// Complete returns the arguments in vars together with the tool's fixed ones.
func (t *Tool) Complete(vars Vars) (jsonval.Object, error) {
	if len(t.Fixed) == 0 {
		return vars.Args, nil
	}
	args := make(jsonval.Object, len(vars.Args)+len(t.Fixed))
	maps.Copy(args, vars.Args)
	vars.Args = jsonval.Object{}
	for name, rule := range t.Fixed {
		var err error
		if args[name], err = rule.scalar(vars); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// scalar evaluates a rule that gives an argument, as parsed JSON.
func (r *Rule) scalar(vars Vars) (any, error) {
	value, err := r.eval(vars)
	switch v := value.(type) {
	case string, bool, jsonval.Number:
		return v, nil
	case int64, uint64:
		return jsonval.Number(fmt.Sprint(v)), nil
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return jsonval.Number(strconv.FormatFloat(v, 'f', -1, 64)), nil
		}
	}
	return nil, cmp.Or(err, errNoValue)
}

var errNoValue = errors.New("the rule did not give a string, a number or a boolean")

// TenantSecret names the secret that one tenant has in place of name. No two pairs share a name.
func TenantSecret(name, tenant string) string {
	if ValidSecretName(tenant) {
		return name + "--" + tenant
	}
	return fmt.Sprintf("%s---%.12x", name, sha256.Sum256([]byte(tenant)))
}

// SecretFor names the secret that holds the toolkit's credential for a tenant, or is "" if it has none.
func (k *Toolkit) SecretFor(tenant string) string {
	switch {
	case k.Auth == nil:
		return ""
	case k.Tenancy == TenancySecret:
		return TenantSecret(k.Auth.Secret, tenant)
	default:
		return k.Auth.Secret
	}
}
