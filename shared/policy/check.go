package policy

import (
	"crypto/x509"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// placed is a tool and its definition.
type placed struct {
	*Tool
	at, toolkitAt cursor
	// sound is set if its input can be trusted, and so be the ground of other mistakes.
	sound bool
	// misnamed is set once a name in its `fixed` has a mistake, which the check of tenancy would only repeat.
	misnamed bool
	// reads are those of its look-ups.
	reads []*placed
}

func (c cursor) checkPolicy(p *Policy) {
	if hold := c.get("lifetimes", "hold"); hold.scalar == "none" {
		hold.fail("a held call must expire: give a duration such as 7d")
	}
	var tools []*placed
	seen := map[string]place{}
	for _, name := range slices.Sorted(maps.Keys(p.Toolkits)) {
		toolkit, at := p.Toolkits[name], c.get("toolkits", name)
		at.checkToolkit(toolkit)
		routes := map[string]*placed{}
		for _, name := range slices.Sorted(maps.Keys(toolkit.Tools)) {
			t := &placed{Tool: toolkit.Tools[name], at: at.get("tools", name), toolkitAt: at}
			if tools = append(tools, t); len(tools) > MaxTools {
				t.at.fail("the policy has more than the limit of %d tools", MaxTools)
				return
			}
			if other, twice := seen[name]; twice {
				t.at.fail("the tool is defined twice: here and at %s; tool names are unique in the policy", other)
			}
			seen[name] = t.at.at
			for _, outline := range slices.Compact([]string{t.Route.outline(), t.CallRoute().outline()}) {
				if other := routes[outline]; other != nil && t.Route.Path != "" {
					t.at.get("route").fail("matches the same requests as the route of %s at %s", other.Name, other.at.get("route").at)
				}
				routes[outline] = t
			}
		}
	}
	if c.checkTools(tools); c.meter.isExceeded() {
		return
	}
	byName := map[string]*placed{}
	for _, t := range tools {
		byName[t.Name] = t
	}
	for _, t := range tools {
		t.checkLookups(byName)
		t.checkDeprecation(byName)
	}
	c.checkAccess(p, tools)
}

// checkTools checks the tools that share a schema together, so that only one validator for each worker is in memory.
func (c *checker) checkTools(tools []*placed) {
	bySchema := map[*schema][]*placed{}
	for _, t := range tools {
		bySchema[t.schema] = append(bySchema[t.schema], t)
	}
	groups := slices.Collect(maps.Values(bySchema))
	// Outlines are cheap and carry the charge for compiling, so a policy that is too complex compiles nothing.
	inParallel(len(groups), func(i int) { groups[i][0].schema.buildOutline(c.meter) })
	inParallel(len(groups), func(i int) {
		for _, t := range groups[i] {
			t.check()
		}
		groups[i][0].schema.releaseValidator()
	})
}

func (c cursor) checkName(name string) {
	if !validName(name, "_-.") || name[0] == '.' {
		c.fail("the name must be at most %d letters, digits, hyphens, underscores and dots, with no dot first", maxName)
	}
}

// need reports a key that is missing, and returns it.
func (c cursor) need(key, hint string) cursor {
	if !c.absent && !c.has(key) {
		c.fail("has no `%s`: %s", key, hint)
	}
	return c.get(key)
}

// oneOf checks a key's value, if it is there.
func (c cursor) oneOf(choices ...string) {
	if text, _ := c.scalar.(string); !c.absent && !slices.Contains(choices, text) {
		c.fail("must be one of %s, not %s", strings.Join(choices, ", "), c.describe())
	}
}

// forbid reports each of the keys that is there.
func (c cursor) forbid(why string, keys ...string) {
	for _, key := range keys {
		if c.has(key) {
			c.get(key).fail("%s", why)
		}
	}
}

func (c cursor) checkToolkit(k *Toolkit) {
	c.checkName(k.Name)
	if !c.unread.Load() {
		c.need("tenancy", "say how the upstream keeps tenants apart, such as shared (it does not) or header (by Remit-Tenant)")
		if !c.has("mcp") {
			c.need("url", "give the upstream's base URL")
		}
	}
	if c.has("url") {
		c.forbid("a toolkit has `url` or `mcp`, not both", "mcp")
	}
	c.get("url").checkURL(k.URL)
	c.get("mcp").checkURL(k.MCP)
	c.get("tenancy").oneOf("shared", "header", "secret", "fixed", "undecided")
	if timeout := c.get("timeout"); k.Timeout > maxTimeout || timeout.scalar == "none" {
		timeout.fail("must be at most %s", maxTimeout)
	}
	if k.Tenancy == TenancySecret {
		c.need("auth", "`tenancy: secret` gives each tenant its own value of the credential")
	}
	if k.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(k.CA)) || strings.Contains(k.CA, "PRIVATE KEY") {
		c.get("ca").fail("must be one or more certificates in PEM, and no key")
	}
	c.get("expose_headers").names(cursor.checkExposed)
	c.checkRedaction()
	taken := map[string]string{"Authorization": "credentials go under `auth`"}
	if k.Auth != nil {
		c.get("auth").checkAuth(k.Auth)
		taken[http.CanonicalHeaderKey(k.Auth.Name)] = "it carries the credential"
	}
	for _, name := range slices.Sorted(maps.Keys(k.Headers)) {
		at, canonical := c.get("headers", name), http.CanonicalHeaderKey(name)
		if why := taken[canonical]; why != "" {
			at.fail("this header cannot be set: %s", why)
		} else {
			at.checkHeader(name)
		}
		taken[canonical] = "it is already set as " + name
		if !httpguts.ValidHeaderFieldValue(k.Headers[name]) {
			at.fail("a header's value cannot hold line breaks or control characters")
		}
	}
}

func (c cursor) checkURL(text string) {
	if text == "" {
		return
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		c.fail("must be a URL such as https://api.example.com/v1")
		return
	}
	address, _ := netip.ParseAddr(u.Hostname())
	_, badPort := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case u.User != nil:
		c.fail("cannot hold a user name or password: credentials go under `auth`")
	case strings.ContainsAny(text, "?#{} "):
		c.fail("cannot hold a query, a fragment, a {parameter} or a space")
	case u.Port() != "" && badPort != nil:
		c.fail("the port must be at most 65535")
	case u.Scheme == "http" && u.Hostname() != "localhost" && !address.IsLoopback():
		c.fail("plain http is accepted on loopback only: use https")
	}
}

func (c cursor) checkAuth(a *Auth) {
	c.need("type", "give bearer, header, basic or oauth").oneOf("bearer", "header", "basic", "oauth")
	if secret := c.need("secret", "name the secret that holds the credential"); a.Secret != "" && !ValidSecretName(a.Secret) {
		secret.fail("must be a secret's name, not its value: at most %d lower-case letters, digits and single hyphens", maxName)
	}
	if a.Type == AuthHeader {
		if name := c.need("name", "name the header that carries the secret"); a.Name != "" {
			name.checkHeader(a.Name)
		}
	}
	if a.Type == AuthOAuth {
		c.need("token_url", "give the authorisation server's token endpoint").checkURL(a.TokenURL)
		c.forbid("is not for `type: oauth`", "name", "username")
	} else if a.Type != "" {
		c.forbid("is only for `type: oauth`", "token_url", "client_id", "scopes", "audience")
	}
	if a.Type == AuthBearer || a.Type == AuthBasic {
		c.forbid("is only for `type: header`", "name")
	}
	if a.Type == AuthBearer || a.Type == AuthHeader {
		c.forbid("is only for `type: basic`", "username")
	} else if strings.Contains(a.Username, ":") {
		c.get("username").fail("cannot hold a colon")
	}
}

func (c cursor) checkHeader(name string) {
	switch lower := strings.ToLower(name); {
	case !httpguts.ValidHeaderFieldName(name):
		c.fail("%.80q is not a valid header name", name)
	case slices.Contains([]string{"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}, lower):
		c.fail("this header cannot be set: it is hop-by-hop")
	case strings.HasPrefix(lower, "remit-") || slices.Contains([]string{"host", "content-length", "accept-encoding", "idempotency-key"}, lower):
		c.fail("this header cannot be set: the gateway sets it")
	}
}
