package redact

import (
	"bytes"
	"regexp"
	"strings"
)

// scanName pairs the name that contains index i with its value.
func (t *textScanner) scanName(i int) {
	b := t.b
	t.nameEnd = skipClass(b, i, nameChar)
	t.name = span{skipBack(b, i, nameChar), t.nameEnd}
	name := t.name.slice(b)
	if t.kind = classifyName(name); t.kind == keyName && hasText(b, t.name.start-1, " ") && hasOneOf(b, t.name.end, ":,*") {
		t.kind = max(keyName, classifyName(b[skipBack(b, t.name.start-1, letter):t.name.end])) // API key
	}
	switch kindStart := skipBack(b, t.name.start, quote) - len("kind: "); {
	case t.name.start < t.valueEnd, hasText(b, t.name.end-1, "."):
	case bytes.EqualFold(name, []byte("basic")) && hasText(b, t.name.end, " "):
		value := span{t.name.end + 1, skipClass(b, t.name.end+1, alnum|slash|equals)}
		if pair, _ := decodeBase64Text(nil, value.slice(b)); bytes.IndexByte(pair, ':') > 0 && isBase64Text(value.slice(b)) {
			t.replaceSpan(b, value, Marker)
		}
	case t.kind < keyName, t.kind < credentialName && t.scope.kind == pagingName:
	case string(name) == "Secret" && hasText(b, kindStart, "kind: "):
		t.scanManifest(kindStart)
	case !t.scanTable() && !t.scanDirectValue():
		t.scanIndirectValue()
	}
}

// scanDirectValue redacts a value that only an operator or blanks separate from the current name, and reports whether it did.
func (t *textScanner) scanDirectValue() bool {
	b, name, end := t.b, t.name.slice(t.b), t.name.end
	for end < t.name.end+2 && (hasText(b, end, "]") || isClass(b, end, quote) && hasOneOf(b, end+1, "]:= ")) {
		end++
	}
	start := skipClass(b, end, blank|operator)
	if hasText(b, start-1, "=>") {
		start = skipClass(b, start+1, blank)
	}
	gap, isUpperCase, required := string(b[end:start]), !containsClass(name, lower), inlineSyntax
	switch strings.TrimSpace(gap) {
	case "": // a short name, such as key or auth, is an ordinary word too often
		if required = adjacentSyntax; bytes.EqualFold(name, []byte("bearer")) {
			t.kind, required = credentialName, inlineSyntax
		}
		return gap != "" && len(name) > len("auth") && !isClass(b, start, quote) && t.redactToken(start, required)
	case "=", ":", ":=", "=>", "?=":
		switch {
		case gap == "=" && hasText(b, start, "`"), gap == ":" && hasOneOf(b, t.name.start-1, ":/"), string(name)+gap == "PASS: ":
			return true // a command's output, an ARN or an image's tag, a test's verdict
		case isClass(b, start, quote):
			return t.redactQuoted(start, dataSyntax)
		case gap == "=" && name[0] != '-' && codeValue().Match(truncate(b[start:], maxNameLength)):
			required = inlineSyntax
		case gap == "=" && isUpperCase && isLineStart(b, t.name.start): // an environment file
			return t.redactSpan(span{start, skipUntil(b, start, space)}, dataSyntax)
		case gap == "=" && (isClass(name, 0, upper|dash) || hasOneOf(b, t.name.start-1, "?&")): // or a connection string, a flag or a query
			required = dataSyntax
		case gap == "=":
			required = lineSyntax
		case gap == ":" && hasText(b, start, "-"): // ${NAME:-default}
			start++
		case gap[0] == ':' && isClass(b, t.name.start-1, quote) && end == t.name.end: // curl -H 'Name: value'
			value, _, _ := bytes.Cut(b[start:max(start, findClosingQuote(truncate(b, start+maxValueLength), t.name.start-1))], []byte(`\`))
			return t.redactSpan(span{start, start + len(value)}, lineSyntax)
		case gap[0] == ':' && isLineStart(b, t.name.start) && isUpperCase:
			return t.redactLine(start, dataSyntax)
		case gap[0] == ':' && isLineStart(b, t.name.start), t.name.start == 0, isClass(b, t.name.start-1, newline):
			return t.redactLine(start, lineSyntax)
		}
		return t.redactToken(start+getSchemeLength(b[start:]), required)
	}
	return false
}

// isLineStart reports whether only indentation and the marks of a list, a comment, a quotation or a diff precede i on its line.
func isLineStart(b []byte, i int) bool {
	for hasOneOf(b, i-1, " \t-+#<>"+byteOrderMark) {
		i--
	}
	return i == 0 || isClass(b, i-1, newline)
}

// indirectForms match from the end of a name to the start of its value. To save time, a form is tried only if the
// name has one of opening before it or as its first character, and if hint follows it soon.
var indirectForms = []struct {
	opening, hint string
	pattern       func() *regexp.Regexp
	redact        func(t *textScanner, start int, required grade) bool
	required      grade
}{
	{"<:", ">", compileLazily(`^(?: [^<>]*[^<>/])?>\s*(?:<!\[CDATA\[)?`), (*textScanner).redactElementText, dataSyntax},
	{"-", "", compileLazily(`^(?: \\\s+| |["'],\s*|["']?\s+- )`), (*textScanner).redactArgument, lineSyntax},
	{">", "</", compileLazily(`^</\w+>\s*<(?i:value|string)>`), (*textScanner).redactElementText, dataSyntax},
	{"\"' ", "alue", compileLazily(`^(?:["'],?\s+|\r?\n\s*)(?i:value) *[:=] *`), (*textScanner).redactLine, dataSyntax},
	{"", " = ", compileLazily(`^(?:\??: *| )[\w&.*\[\]<>?' ]+ = |^\[\d*\] = |^ = @`), (*textScanner).redactQuoted, dataSyntax}, // a type
	{`"'`, ",", compileLazily(`^["'],\s*b?`), (*textScanner).redactQuoted, inlineSyntax},                                       // a pair, or a default
	{"", "(", compileLazily(`^["']?\]?\)?[ :=]*[\w .:\[\]|?@]*\((?:["'][\w.@-]*["'], *)?\s*b?`), (*textScanner).redactQuoted, adjacentSyntax},
	{"", "", compileLazily(`^["']?[\])]*(?: *[:=]\s*| )[\w .:\[\]|?@]*\(?b?`), (*textScanner).redactQuoted, adjacentSyntax},
	{"*>", "", compileLazily(`^(?:\*+|</\w+>)?:(?:\*+|</\w+>)? +\x60?`), (*textScanner).redactToken, inlineSyntax}, // a label in bold
	{"", "", compileLazily(`^(?: is:? |"?>|\W{0,2}[:=](?:[\s*"'\x60]|[&!]!?\w+ )*)`), (*textScanner).redactToken, adjacentSyntax},
}

// codeValue matches a member or a call, and a variable that is followed by a comma.
var codeValue = compileLazily(`^(?:[a-z_]+(?:\.[A-Za-z_]+)*(?:[(\[]["')]|\([a-z_]+[,)])|[a-z]+(?:[._][A-Za-z]+)+[,)])`)

// maxGapLength is the most bytes between a name and its value.
const maxGapLength = 96

// scanIndirectValue redacts a value that a tag, a type, a call or the like separates from the current name.
func (t *textScanner) scanIndirectValue() {
	b := t.b
	gap, hasGeneratedWord := truncate(b[t.name.end:], maxGapLength), t.hasGeneratedWord(t.name.end)
	for _, f := range indirectForms {
		if !hasGeneratedWord && (t.kind <= tokenName || f.required == adjacentSyntax) ||
			f.opening != "" && !hasOneOf(b, t.name.start-1, f.opening) && !hasOneOf(b, t.name.start, f.opening) || !bytes.Contains(gap, []byte(f.hint)) {
			continue
		}
		if length := len(f.pattern().Find(gap)); length > 0 {
			onHeap := *t // spares every other text an allocation
			f.redact(&onHeap, t.name.end+length, f.required)
			*t = onHeap
		}
	}
}

// hasGeneratedWord reports whether a word that starts within maxGapLength of i looks generated. It reads each byte once.
func (t *textScanner) hasGeneratedWord(i int) bool {
	for t.generatedStart < i && t.gradedEnd < min(len(t.b), i+maxGapLength) {
		start := skipClass(t.b, max(i, t.gradedEnd), space|quote|operator)
		if t.gradedEnd = skipUntil(t.b, start, space|quote|operator); looksGenerated(t.b[start:t.gradedEnd]) {
			t.generatedStart = start
		}
	}
	return t.generatedStart >= i && t.generatedStart <= i+maxGapLength
}

// passwordOptions has, by command, the options whose names do not say that they take a password, up to that password.
var passwordOptions = map[string]func() *regexp.Regexp{
	"curl": compileLazily(`^ (?:-u ?|--user[ =])["']?[\w.@/+-]*:`), "mysql": compileLazily(`^ -p`), "mariadb": compileLazily(`^ -p`),
	"sshpass": compileLazily(`^ -p ?`), "mongo": compileLazily(`^ -p `), "login": compileLazily(`^ -p `), "redis-cli": compileLazily(`^ -a `),
}

// scanCommandOption redacts the password in one of passwordOptions, which starts with the space at start.
func (t *textScanner) scanCommandOption(start int) {
	line := bytes.ReplaceAll(t.b[max(0, start-2*maxGapLength):start], []byte("\\\n"), nil)
	line, t.name, t.kind = line[findLineStart(line, len(line)):], span{}, passwordName
	for command, option := range passwordOptions {
		if bytes.Contains(line, []byte(command)) {
			if length := len(option().Find(truncate(t.b[start:], maxGapLength))); length > 0 {
				t.redactArgument(start+length, lineSyntax)
			}
		}
	}
}
