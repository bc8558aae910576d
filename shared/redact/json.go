package redact

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
)

// jsonScanner scans JSON that is valid as far as it goes, and may be cut off.
type jsonScanner struct {
	*scanner
	b             []byte // its capacity is the end of the text around it
	token         span   // the last one that was read
	previousStart int    // the start of the token before that
	isEscaped     bool   // whether token is a string with an escape
	rescanCount   int    // of the members that were scanned again, because of another member
}

func (s *scanner) scanJSON(b []byte, start int, sc scope) jsonScanner {
	j := jsonScanner{scanner: s, b: b, token: span{start, start}}
	j.scanValue(j.readToken(), nil, sc, dataSyntax)
	return j
}

// readToken returns the first byte of the next token, or 0 if there is no whole one.
func (j *jsonScanner) readToken() byte {
	b, start := j.b, skipClass(j.b, j.token.end, jsonDelimiter)
	end := start + 1
	if j.isEscaped = false; end <= len(b) && b[start] == '"' {
		for end = skipUntil(b, end, stringEnd); hasText(b, end, `\`); end = skipUntil(b, end+2, stringEnd) {
			j.isEscaped = true
		}
		end++
	} else if isClass(b, start, wordChar) {
		end = skipClass(b, end, wordChar)
	}
	if end > len(b) {
		return 0
	}
	j.previousStart, j.token = j.token.start, span{start, end}
	return b[start]
}

// getString returns the current string without its quotes, and still escaped.
func (j *jsonScanner) getString() []byte { return j.b[j.token.start+1 : j.token.end-1] }

// scanValue scans the value whose first token was just read. It returns the kinds of an array's items as names, or an object's label.
func (j *jsonScanner) scanValue(token byte, name []byte, sc scope, required grade) (columns *[]nameKind, label nameKind) {
	switch token {
	case '{':
		label = j.scanObject(sc)
	case '[':
		columns = j.scanArray(name, sc, required)
	case '"':
		j.scanString(name, sc, required)
	case 0, 't', 'f', 'n':
	default:
		if number := j.token.slice(j.b); sc.kind >= passwordName && !sc.ignoresNames && gradeValue(number) > notLiteral || containsNeedle(number, j.plainNeedles) {
			j.replaceSpan(j.b, j.token, quotedMarker)
		}
	}
	return columns, label
}

// scanString replaces the current string if it is a secret by its name, and otherwise scans it as text.
func (j *jsonScanner) scanString(name []byte, sc scope, required grade) {
	raw, first, at := j.getString(), len(j.edits), span{j.token.start + 1, j.token.end - 1}
	if sc.kind >= keyName && !sc.ignoresNames {
		if value := appendUnescaped(nil, raw, false); j.redactValue(value, span{0, len(value)}, name, sc.kind, required) && len(j.edits) > first {
			j.edits[first].span = at
			return
		}
	}
	if j.isEscaped {
		j.scanEscaped(j.b, at, false, sc)
		return
	}
	j.scanText(raw, sc)
	for i, e := range j.edits[first:] {
		j.edits[first+i].span = span{at.start + e.start, at.start + e.end}
	}
}

// scanArray scans the items of an array. An item is also named by the string before it, and a row's cell by its column.
func (j *jsonScanner) scanArray(name []byte, sc scope, required grade) (kinds *[]nameKind) {
	columns, previous, previousKind := sc.columns, name, ordinaryName
	if j.hasOpenKey = false; sc.paths != nil && !hasOneOf(j.b, skipBack(j.b, j.token.start, space)-1, "[,") {
		sc.followPaths(sc.paths, nil) // * may stand for an index too of the outermost array
	}
	for index, token := 0, j.readToken(); token != ']' && token != 0; index, token = index+1, j.readToken() {
		item, itemName, itemRequired := sc, name, required
		switch item.columns = columns; {
		case sc.columns != nil && index < len(*sc.columns) && token != '[':
			item.kind = max(item.kind, (*sc.columns)[index])
		case j.hasOpenKey: // the lines of a private key
			item.kind, item.ignoresNames = max(item.kind, tokenName), false
		case previousKind > item.kind && previous[0] == '-' && !isFlag(j.b[j.token.start+1:j.token.end]):
			item.kind, itemName = previousKind, previous
		case previousKind > item.kind && (token == '"' || token == '['):
			item.kind, itemName, itemRequired = previousKind, previous, inlineSyntax
		}
		editCount := len(j.edits)
		header, kind := j.scanValue(token, itemName, item, itemRequired)
		if previousKind = ordinaryName; token == '"' {
			previous, kind = j.getString(), classifyLabel(j.getString())
			previousKind = kind
		} else if index == 0 && columns == nil && len(j.edits) == editCount {
			columns = header
		}
		if kind >= keyName {
			kinds = cmp.Or(kinds, new([]nameKind))
			*kinds = append(append(*kinds, make([]nameKind, index-len(*kinds))...), kind)
		}
	}
	return kinds
}

// scanObject returns the kind that the object's label, such as its "name", gives to its "value".
func (j *jsonScanner) scanObject(outer scope) nameKind {
	evidence, firstMember, redactedKeyCount := objectEvidence{}, len(j.members), 0
	for j.readToken() == '"' {
		name, kind, role := j.scanKey(&redactedKeyCount)
		inner := scope{kind: kind, ignoresNames: outer.ignoresNames}
		if outer.paths != nil && inner.followPaths(outer.paths, name) {
			j.redactListedValue()
			continue
		}
		token, rescanCount := j.readToken(), j.rescanCount
		if outer.kind > keyName {
			inner.kind = inheritKind(outer.kind, kind, name, token == '{')
		} else if role == contentRole && evidence.label == pagingName {
			inner.kind = pagingName
		}
		start := j.token.start
		switch columns, _ := j.scanValue(token, name, inner, dataSyntax); {
		case role == columnsRole:
			evidence.columns = columns
		case role >= contentRole && rescanCount == j.rescanCount: // so no byte is scanned again twice
			j.members = append(j.members, member{span{start, j.token.end}, name, role, inner})
		case role != noRole && token == '"':
			evidence.readLabel(role, j.getString())
		}
	}
	for _, m := range j.members[firstMember:] {
		if evidence.applyTo(&m) {
			j.rescanCount++
			j.scanJSON(j.b[:m.end:m.end], m.start, m.scope)
		}
	}
	j.members = j.members[:firstMember]
	return evidence.label
}

// redactListedValue replaces the next value whole.
func (j *jsonScanner) redactListedValue() {
	at := span{start: skipClass(j.b, j.token.end, jsonDelimiter)}
	for depth := 0; at.end == 0 || depth > 0; at.end = j.token.end {
		switch j.readToken() {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case 0: // nothing tells where a broken value ends, so the rest of the line goes
			j.b = j.b[:skipUntil(j.b[:cap(j.b)], len(j.b), newline)]
			depth, j.token = 0, span{len(j.b), len(j.b)}
		}
	}
	if !hasText(j.b, at.start, quotedMarker) && !hasText(j.b, at.start, Marker) {
		j.replaceSpan(j.b, at, quotedMarker)
	}
}

// keyClass is a key that holds no secret for one Redactor. The records of a list repeat a few keys many times.
type keyClass struct {
	redactor *Redactor
	name     string
	kind     nameKind
	role     role
}

// scanKey redacts the current key, and classifies it. Redacted keys after an object's first are numbered, to stay distinct.
func (j *jsonScanner) scanKey(redactedCount *int) ([]byte, nameKind, role) {
	raw, first := j.getString(), len(j.edits)
	cached, token := &j.keys[0], j.token.slice(j.b)
	if len(token) >= 4 {
		cached = &j.keys[(binary.LittleEndian.Uint32(token)*31+binary.LittleEndian.Uint32(token[len(token)-4:])+uint32(len(token)))*0x9e3779b1>>22]
	}
	if cached.redactor == j.Redactor && cached.name == string(raw) {
		return raw, cached.kind, cached.role
	}
	j.scanString(nil, scope{ignoresNames: j.root.ignoresNames}, dataSyntax)
	name := appendUnescaped(make([]byte, 0, maxNameLength), raw, false)
	key := keyClass{j.Redactor, string(name), classifyName(name), rolesByName[string(getLetters(name))]}
	if len(j.edits) > first {
		if *redactedCount, j.needsRescan = *redactedCount+1, true; *redactedCount > 1 {
			j.edits = append(j.edits, edit{span{j.token.end - 1, j.token.end - 1}, "#" + strconv.Itoa(*redactedCount), 0})
		}
	} else if len(raw) == len(name) && len(raw) <= maxNameLength {
		*cached = key
	}
	return []byte(key.name), key.kind, key.role
}

// pathRule is the part of a listed path that is still to be matched.
type pathRule struct {
	rest  string
	keeps bool
	next  *pathRule
}

// followPaths gives sc the paths that go through the member called name, and reports whether its value is to be replaced.
func (sc *scope) followPaths(path *pathRule, name []byte) (isListed bool) {
	for ; path != nil; path = path.next {
		n := len(name)
		if path.rest == "*" || strings.HasPrefix(path.rest, "*.") {
			n = 1
		} else if len(path.rest) < n || path.rest[:n] != string(name) {
			continue
		}
		if len(path.rest) == n {
			sc.ignoresNames, isListed = sc.ignoresNames || path.keeps, isListed || !path.keeps
		} else if path.rest[n] == '.' {
			sc.paths = &pathRule{path.rest[n+1:], path.keeps, sc.paths}
		}
	}
	return isListed
}
