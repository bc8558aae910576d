package redact

import "bytes"

// role is the part that a member has in an object in which one member says that another is a secret.
type role uint8

const (
	noRole      role = iota
	labelRole        // names or types the contentRole member
	keyTypeRole      // makes the object a JSON Web Key
	columnsRole      // names the cells of the rows in a dataRole or contentRole member
	contentRole
	dataRole
	keyMaterialRole
)

var rolesByName = map[string]role{
	"name": labelRole, "key": labelRole, "header": labelRole, "field": labelRole, "type": labelRole, "kind": labelRole, "parameterkey": labelRole,
	"parametername": labelRole, "headername": labelRole, "variablename": labelRole, "optionname": labelRole, "keyname": labelRole, "kty": keyTypeRole,
	"columns": columnsRole, "cols": columnsRole, "fields": columnsRole, "headers": columnsRole,
	"value": contentRole, "values": contentRole, "val": contentRole, "parametervalue": contentRole, "headervalue": contentRole, "variablevalue": contentRole,
	"data": dataRole, "stringdata": dataRole, "rows": dataRole, "records": dataRole, "results": dataRole,
	"d": keyMaterialRole, "p": keyMaterialRole, "q": keyMaterialRole, "dp": keyMaterialRole, "dq": keyMaterialRole, "qi": keyMaterialRole, "k": keyMaterialRole,
}

// secretMembers are the members of a Kubernetes Secret that hold its data.
var secretMembers = map[string]nameKind{"data": declaredBase64Secret, "stringData": declaredSecret}

// member is a value that another member of its object may show to be a secret.
type member struct {
	span
	name  []byte
	role  role
	scope scope
}

// objectEvidence is what the members of an object say of each other.
type objectEvidence struct {
	columns                      *[]nameKind
	label                        nameKind
	isWebKey, isKubernetesSecret bool
}

func (e *objectEvidence) readLabel(r role, text []byte) {
	switch {
	case r == keyTypeRole:
		e.isWebKey = true
	case r != labelRole:
	case string(text) == "SecureString": // AWS Systems Manager and Azure Resource Manager
		e.label = declaredSecret
	case string(text) == "Secret", string(text) == "Opaque", bytes.HasPrefix(text, []byte("kubernetes.io/")): // the items of a list have no kind
		e.isKubernetesSecret = true
		fallthrough
	default:
		e.label = max(e.label, classifyLabel(text))
	}
}

// applyTo puts the evidence in m's scope, and reports whether there is any for m.
func (e *objectEvidence) applyTo(m *member) bool {
	switch {
	case m.role == keyMaterialRole:
		m.scope.kind, m.scope.ignoresNames = passwordName, false // a private key is the first kind of evidence
		return e.isWebKey
	case m.role == dataRole && e.isKubernetesSecret:
		m.scope.kind = secretMembers[string(m.name)]
	case (m.role == contentRole || string(m.name) == "data") && e.label > max(m.scope.kind, pagingName):
		m.scope.kind = e.label
	default:
		m.scope.columns = e.columns
		return e.columns != nil
	}
	return true
}
