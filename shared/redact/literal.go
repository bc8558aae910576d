package redact

import "bytes"

// maxValueLength is the length of the longest value that is read for a name in text, unless it is all of one word.
const maxValueLength = 2048

// redactSpan replaces the value of the current name if it is a secret, and reports whether it is.
func (t *textScanner) redactSpan(at span, required grade) bool {
	isRedacted := at.start < at.end && t.redactValue(t.b, at, t.name.slice(t.b), t.kind, required)
	if isRedacted {
		t.valueEnd = max(t.valueEnd, at.end)
	}
	return isRedacted
}

// findClosingQuote returns the index of the quote that closes the one at start, or else the end of the line.
func findClosingQuote(b []byte, start int) int {
	end := start + 1
	for ; end < len(b) && b[end] != b[start] && !isClass(b, end, newline); end++ {
		if b[end] == '\\' && hasOneOf(b, end+1, `\"'`) {
			end++
		}
	}
	return end
}

// sampleValue matches a literal that only says what belongs there, as examples and tests have.
var sampleValue = compileLazily(`^(?i:\w+ )?(?i:my|test|some|dummy|fake|sample)[\w-]{0,16}(?i:secret|token|key|password)$`)

// redactQuoted redacts the literal that starts at start, if one does.
func (t *textScanner) redactQuoted(start int, required grade) bool {
	b := t.b
	if !isClass(b, start, quote) {
		return false
	}
	end := findClosingQuote(b, start)
	isCode := hasOneOf(b, start+1, " +,).") && hasOneOf(b, end-1, " +,(.") // between two literals: "password=" + value + "&"
	if !isCode && isClass(b, end, newline) {                               // the quote may close a string that has the name in it
		return t.redactToken(start+1, adjacentSyntax)
	}
	return !isCode && (t.kind < credentialName || !sampleValue().Match(b[start+1:end])) && t.redactSpan(span{start + 1, end}, required)
}

// redactElementText redacts the text of an XML element. One that does not close is a placeholder, as in "send <token> along".
func (t *textScanner) redactElementText(start int, required grade) bool {
	text, _, _ := bytes.Cut(t.b[start:skipUntil(truncate(t.b, start+maxValueLength), start, newline)], []byte("</"))
	if !hasText(t.b, skipClass(t.b, start+len(text), space), "</") || hasText(text, 0, "<") {
		required = adjacentSyntax
	}
	return t.redactSpan(span{start, start + len(bytes.TrimSuffix(bytes.TrimSpace(text), []byte("]]>")))}, required)
}

// redactArgument redacts the argument of a flag. A word that a common word follows is part of a sentence.
func (t *textScanner) redactArgument(start int, required grade) bool {
	b := t.b
	if end := skipClass(b, start, letter); hasText(b, end, " ") && commonWords.hasWord(b[end+1:skipClass(b, end+1, letter)]) {
		required = inlineSyntax
	}
	return !isFlag(b[skipClass(b, start, quote):]) && (t.redactQuoted(start, dataSyntax) || t.redactToken(start, required))
}

// isFlag reports whether text starts with a flag, and not with a secret whose first character is a dash.
func isFlag(text []byte) bool {
	return hasText(text, 0, "-") && !looksGenerated(text[:skipClass(truncate(text, maxNameLength), 0, base64Char)])
}

// redactToken redacts the unquoted value at start. One of up to three characters is a metavariable, as in PWD=dir.
func (t *textScanner) redactToken(start int, required grade) bool {
	b, end := t.b, skipClass(t.b, start, nameChar)
	for end < len(b) && (isClass(b, end, wordChar&^equals) || hasText(b, end, "=") && !isClass(b, end+1, wordChar&^equals) || end-start < maxNameLength && !endsToken(b, end)) {
		end++
	}
	if required > dataSyntax {
		if end = skipBack(b, end, dot); end <= start || required == adjacentSyntax && bytes.ContainsAny(b[start:end], "(,") ||
			isExpression(b[start:end], hasOneOf(b, end, ")],;")) {
			return false
		}
		if hasOneOf(b, end, ",)};") && !hasText(b, t.name.start-1, ";") {
			required = max(required, inlineSyntax) // an argument or a statement, in which a word is a variable
		}
	}
	return end-start > 3 && t.redactSpan(span{start, end}, required)
}

// endsToken reports whether the punctuation at i ends an unquoted value. Elsewhere it may be part of a password.
func endsToken(b []byte, i int) bool {
	switch b[i] {
	case '\\':
		return hasOneOf(b, i+1, "\"\\nrt\r\n")
	case '&', ';', ',':
		pairEnd := skipClass(truncate(b, i+maxNameLength), i+1, nameChar|blank)
		return pairEnd > i+1 && hasOneOf(b, pairEnd, "=:") || hasText(b, i, "&amp;") || i+1 == len(b) || isClass(b, i+1, space|quote)
	case ')', ']', '}', '>':
		return i+1 == len(b) || isClass(b, i+1, space|quote|separator|dot) || hasOneOf(b, i+1, `()[]}<>:\`)
	}
	return b[i] <= ' ' || isClass(b, i, quote) || hasText(b, i, "</")
}

// isExpression reports whether an unquoted value is code: a call, an index, a member, a composite literal or an operation.
// A password may have such punctuation too, so a random value is no code, nor is one that mixes cases and digits and is not isClosed by a bracket or a separator.
func isExpression(value []byte, isClosed bool) bool {
	end := skipClass(value, 0, nameChar)
	isCode := hasOneOf(value, end, "([{<>?|&,;") || hasOneOf(value, 0, "!*$@%\\:") || hasText(value, end-1, ".#") || hasText(value, end, "::") ||
		end == len(value) && containsClass(value, dot) && isClass(value, end-1, letter) && !looksGenerated(value)
	isMixed := containsClass(value, upper) && containsClass(value, lower) && containsClass(value, digit) && !containsClass(value, dot)
	isRandom := len(value) >= minWordLength && looksGenerated(value) && bytes.Count(value, []byte(".")) < 2 && (!isClosed || end > 0)
	return isCode && (containsClass(value, blank|quote) || end >= 5 && hasText(value, end, "(") && isAllClass(value[:end], lower|dash) || !isRandom && (!isMixed || isClosed))
}

// redactLine redacts the value that takes the rest of the line from start, or each line of the YAML block that starts there.
func (t *textScanner) redactLine(start int, required grade) bool {
	b := t.b
	value, _, _ := bytes.Cut(b[start:skipUntil(b, start, newline)], []byte(" #"))
	switch value = bytes.TrimRight(value, " \t"); {
	case isClass(value, 0, quote):
		return t.redactQuoted(start, dataSyntax)
	case hasOneOf(value, 0, "|>") && len(value) <= 2 && start >= t.blockEnd:
		indent := t.name.start - findLineStart(b, t.name.start)
		for t.blockEnd = findNextLine(b, start); getIndent(b, t.blockEnd) > indent; t.blockEnd = findNextLine(b, t.blockEnd) {
			if first := skipClass(b, t.blockEnd, blank); !hasText(b, first, "-----") { // a private key has its own rule
				t.redactValue(b, span{first, skipUntil(b, first, newline)}, t.name.slice(b), t.kind, dataSyntax)
			}
		}
		return true
	case t.kind < declaredSecret && (hasOneOf(value, len(value)-1, ",;([{") || isExpression(value, hasOneOf(value, len(value)-1, ")]"))):
		return t.redactToken(start, inlineSyntax)
	}
	return t.redactSpan(span{start, start + len(value)}, required) || t.redactToken(start, inlineSyntax)
}
