// Package policy is the document that says what agents may do: its format, the
// checks on it, and the rules and schemas in it.
//
// A *Policy comes from Parse, which has checked all of it, or from Decode or DecodeLazily,
// which trust what Encode wrote. It is immutable and safe for concurrent use.
// A tool's schema and rules are compiled when they are first needed, so that a
// large policy costs a cold instance little.
package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/money"
)

// Limits on a policy. Parse enforces them; a stored policy is decoded whatever its size.
const (
	MaxTools = 5000
	MaxBytes = 16 << 20
	// MaxSubschemas applies to one tool's input.
	MaxSubschemas = 5000
	// MaxComplexity bounds the work of Parse, so that it fits a Lambda function of 512 MB and a request's 29 s.
	MaxComplexity = 1_500_000
)

// Policy is a whole, merged policy. Its JSON form is the policy format, with defaults filled in.
type Policy struct {
	Lifetimes   Lifetimes              `json:"lifetimes"`
	Toolkits    map[string]*Toolkit    `json:"toolkits"`
	Classes     map[string]*Class      `json:"classes"`
	AccountKits map[string]*AccountKit `json:"account_kits"`

	digest     string
	encoded    []byte  // what it was decoded from, if it was
	slots      []*slot // sorted by name
	byName     map[string]*slot
	tools      func() []*Tool
	sources    string
	positions  func() map[string]string
	everyRoute func() *fork
	// tenantSecretToolkits are those with `tenancy: secret`.
	tenantSecretToolkits []*Toolkit
}

// Duration is written as 90s, 15m, 12h or 30d. Zero is written `none`.
type Duration time.Duration

// Lifetimes are the policy's ceilings on time.
type Lifetimes struct {
	Grant    Duration `json:"grant"`
	Snapshot Duration `json:"snapshot"`
	Hold     Duration `json:"hold"`
}

// Tenancy says how an upstream keeps tenants apart.
type Tenancy string

// The tenancies.
const (
	TenancyShared    Tenancy = "shared"
	TenancyHeader    Tenancy = "header"
	TenancySecret    Tenancy = "secret"
	TenancyFixed     Tenancy = "fixed"
	TenancyUndecided Tenancy = "undecided"
)

// Toolkit is one upstream and its tools.
type Toolkit struct {
	Name    string            `json:"-"`
	URL     string            `json:"url,omitempty"`
	MCP     string            `json:"mcp,omitempty"`
	Auth    *Auth             `json:"auth,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// CA is the PEM of the authorities that are trusted, in place of the public ones.
	CA            string   `json:"ca,omitempty"`
	ExposeHeaders []string `json:"expose_headers,omitempty"`
	// Redaction is that of every tool that has none, and Keep is added to that of every tool.
	Redaction Redaction `json:"redaction,omitempty"`
	Keep      []string  `json:"keep,omitempty"`
	// Fixed is added to that of every tool.
	Fixed   map[string]*Rule `json:"fixed,omitempty"`
	Tenancy Tenancy          `json:"tenancy"`
	Timeout Duration         `json:"timeout"`
	Paused  bool             `json:"paused,omitzero"`
	Tools   map[string]*Tool `json:"tools"`

	routes func() *fork
}

// AuthType is the way a credential is sent.
type AuthType string

// The ways to send a credential.
const (
	AuthBearer AuthType = "bearer"
	AuthHeader AuthType = "header"
	AuthBasic  AuthType = "basic"
	AuthOAuth  AuthType = "oauth"
)

// Auth is a toolkit's credential.
type Auth struct {
	Type   AuthType `json:"type"`
	Secret string   `json:"secret"`
	// Name is the header that carries the secret, for AuthHeader.
	Name string `json:"name,omitempty"`
	// Username goes with the secret for AuthBasic. Without it the secret is user:password.
	Username string `json:"username,omitempty"`
	// The rest are for AuthOAuth, whose secret is the client's.
	TokenURL string   `json:"token_url,omitempty"`
	ClientID string   `json:"client_id,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	Audience string   `json:"audience,omitempty"`
}

// Idempotency says whether a write must carry a key.
type Idempotency string

// The idempotency settings. The empty one is required for a write with a cost, and otherwise optional.
const (
	IdempotencyOptional Idempotency = "optional"
	IdempotencyRequired Idempotency = "required"
)

// KeyArgument is the argument that carries a write's idempotency key. No tool may declare it.
const KeyArgument = "idempotency_key"

// Tool is a read, which has a Domain, or a write, which has a Capability.
type Tool struct {
	Name    string   `json:"-"`
	Toolkit *Toolkit `json:"-"`

	Description  string           `json:"description"`
	Deprecated   *Deprecation     `json:"deprecated,omitempty"`
	Route        Route            `json:"route,omitzero"`
	UpstreamName string           `json:"upstream_name,omitempty"`
	Input        jsontext.Value   `json:"input"`
	Params       map[string]Param `json:"params,omitempty"`
	Body         Body             `json:"body,omitzero"`
	// Fixed arguments are set by the gateway, and hidden from the agent. Input declares them all.
	Fixed         map[string]*Rule `json:"fixed,omitempty"`
	ExposeHeaders []string         `json:"expose_headers,omitempty"`

	Domain     string   `json:"domain,omitempty"`
	Capability string   `json:"capability,omitempty"`
	Entity     string   `json:"entity,omitempty"`
	Pool       PoolRule `json:"pool,omitzero"`
	// Destructive is the write's destructiveHint. It is true unless set.
	Destructive *bool     `json:"destructive,omitempty"`
	Deny        *Rule     `json:"deny,omitempty"`
	Redact      []string  `json:"redact,omitempty"`
	Redaction   Redaction `json:"redaction,omitempty"`
	Keep        []string  `json:"keep,omitempty"`

	Approval           *Rule       `json:"approval,omitempty"`
	QAFields           []string    `json:"qa_fields,omitempty"`
	Cost               *Rule       `json:"cost_cents,omitempty"`
	Settle             *Rule       `json:"settle_cents,omitempty"`
	Idempotency        Idempotency `json:"idempotency,omitempty"`
	UpstreamIdempotent bool        `json:"upstream_idempotent,omitzero"`
	// FailedWhen holds for a response that proves that the upstream did not act.
	FailedWhen *Rule `json:"failed_when,omitempty"`
	// UniqueBy gives a value for which the write runs once in a tenant.
	UniqueBy *Rule `json:"unique_by,omitempty"`

	schema *schema
	// added holds the fixed arguments that Parse added to the properties of Input, for its checks.
	added []string
}

// Write reports whether the tool is a write.
func (t *Tool) Write() bool { return t.Capability != "" }

// RequiresKey reports whether a call without an idempotency key is refused.
func (t *Tool) RequiresKey() bool {
	return t.Idempotency == IdempotencyRequired || t.Idempotency == "" && t.Write() && t.Cost != nil
}

// IsStrict reports whether an application's error, such as a 500, leaves open that the call was carried out.
func (t *Tool) IsStrict() bool {
	return t.Cost != nil || t.Idempotency == IdempotencyRequired || t.UniqueBy != nil
}

// PoolRule ties a tool's arguments to a grant's pool. It is written as a map
// from entity to argument, `none` or `undecided`.
type PoolRule struct {
	// Arguments maps an entity to the argument that holds its id or ids. A nested argument has a dotted name.
	Arguments map[string]string
	// Lookups maps an entity to the way to find its record that owns the one that the tool acts on.
	Lookups   map[string]Lookup
	None      bool
	Undecided bool
}

// Entities returns the entities whose pools are checked, in order.
func (r PoolRule) Entities() []string {
	entities := slices.AppendSeq(slices.Collect(maps.Keys(r.Arguments)), maps.Keys(r.Lookups))
	slices.Sort(entities)
	return entities
}

// Lookup finds the owner of a record with a read.
type Lookup struct {
	Read string `json:"read"`
	// With maps each argument of the read to the argument of this tool that gives it.
	With map[string]string `json:"with"`
	// At is the dotted path of the owner's id in the read's result.
	At string `json:"at"`
}

// Class is what a token of that class may do.
type Class struct {
	Name           string              `json:"-"`
	Reads          []string            `json:"reads,omitempty"`
	Capabilities   []string            `json:"capabilities,omitempty"`
	WritableFields map[string][]string `json:"writable_fields,omitempty"`
	Rate           *Rate               `json:"rate,omitempty"`
	MayDelegate    bool                `json:"may_delegate,omitzero"`
}

// Allows reports whether the class holds the tool's domain or capability.
func (c *Class) Allows(t *Tool) bool {
	if t.Write() {
		return listed(c.Capabilities, t.Capability)
	}
	return listed(c.Reads, t.Domain)
}

// Rate limits the calls of each agent of a class.
type Rate struct {
	PerMinute int `json:"per_minute"`
}

// AccountKit is a template for tenants.
type AccountKit struct {
	Name        string        `json:"-"`
	Connections Connections   `json:"connections"`
	Budget      *money.Budget `json:"budget,omitempty"`
}

// Connects reports whether the kit's tenants can reach the tool.
func (k *AccountKit) Connects(t *Tool) bool {
	filter := k.Connections.Tools[t.Toolkit.Name]
	return k.Connections.include(t.Toolkit.Name) && !listed(filter.Disable, t.Name) &&
		(filter.Enable == nil || listed(filter.Enable, t.Name))
}

func (c *Connections) include(toolkit string) bool {
	return c.Mode == Open || c.Mode == Allowlist && listed(c.Toolkits, toolkit) || c.Mode == Denylist && !listed(c.Toolkits, toolkit)
}

// listed searches one of a policy's lists. Parse sorts them all.
func listed(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// Mode says how Connections.Toolkits is read.
type Mode string

// The modes.
const (
	Allowlist Mode = "allowlist"
	Denylist  Mode = "denylist"
	Open      Mode = "open"
)

// Connections are the toolkits and tools that a kit's tenants can reach.
type Connections struct {
	Mode     Mode                  `json:"mode"`
	Toolkits []string              `json:"toolkits,omitempty"`
	Tools    map[string]ToolFilter `json:"tools,omitempty"`
}

// ToolFilter narrows one toolkit. Exactly one of its lists is not nil.
type ToolFilter struct {
	Enable  []string `json:"enable,omitzero"`
	Disable []string `json:"disable,omitzero"`
}
