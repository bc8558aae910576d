package redact

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// A trigger is up to four bytes at whose end a rule may apply. Each has a bit, which similar triggers may share.
const (
	urlTrigger uint16 = 1 << iota
	pemTrigger
	commandTrigger // or the header of a hunk
	backslashTrigger
	percentTrigger
	entityTrigger
	jsonTrigger
	nameTriggers = ^(jsonTrigger<<1 - 1)
)

// triggerPatterns has, for each bit, the characters that may be at each of the four bytes, in either case. None stands for any.
// Every secret-like name that is recognised in text has one of the name triggers.
var triggerPatterns = [16][4]string{
	{"", ":", "/", "/"}, {"-", "be", "en", "gd"}, {" ", "-", "-upa0123456789", ""}, {"", "", `\`, `"\/nrtu`},
	{"", "%", "0123456789abcdef", "0123456789abcdef"}, {"", "&", "#aeglpqs", "0123456789xlmoptuq"}, {"", "", "{[", "\"[ \t\r\n"},
	{"pc", "ao", "so", "sk"}, {"s", "e", "c", "r"}, {"tg", "on", "ka", "et"}, // password, cookie; secret; token, signature
	{"av", "ue", "tr", "hi"}, {"cb", "ra", "es", "di"}, {"bn", "et", "ai", "rf"}, // auth, verifier; credential, basic; bearer, identified
	{"", "k", "e", "y"}, {"", "pj", "w", "dt"}, {"s_", "ip", "ga", "=t"}, // key; pwd, jwt; sig=, _pat
}

// byteMasks drives a shift-or search for all triggers at once. masks has a 16-bit field for each of the four
// bytes, in which a trigger's bit is clear if the byte can be there. run is all ones for a base64Char.
var byteMasks = func() (table [256]searchState) {
	for c := range table {
		table[c].run = -uint64(min(classes[c]&(base64Char|tilde), 1))
		for bit := range 64 {
			if chars := triggerPatterns[bit%16][bit/16]; chars != "" && !strings.ContainsRune(chars, unicode.ToLower(rune(c))) {
				table[c].masks |= 1 << bit
			}
		}
	}
	return table
}()

// searchState is the state of the search for triggers. The top field of masks has a clear bit for each that just ended.
// run counts the last bytes that are base64Char.
type searchState struct{ masks, run uint64 }

var initialState = searchState{masks: byteMasks[0].masks | byteMasks[0].masks<<16 | byteMasks[0].masks<<32 | 0xffff<<48}

// findTrigger returns the end of the next trigger or long word from i on, or 0 if there is none, and the state there.
func findTrigger(b []byte, i int, s searchState) (end int, _ searchState) {
	for n, c := range b[i:] {
		s.masks, s.run = s.masks<<16|byteMasks[c].masks, (s.run+1)&byteMasks[c].run
		if s.masks < 0xffff<<48 || s.run == minWordLength {
			return i + n + 1, s
		}
	}
	return 0, s
}

func containsNameTrigger(b []byte) bool {
	end, state := findTrigger(b, 0, initialState)
	for end > 0 && ^uint16(state.masks>>48)&nameTriggers == 0 {
		end, state = findTrigger(b, end, state)
	}
	return end > 0
}

// textScanner scans text that is not JSON.
type textScanner struct {
	*scanner
	b              []byte
	scope          scope
	name           span     // the one whose value is being read
	kind           nameKind // of name
	generatedStart int      // the start of the last word before gradedEnd that looks generated
	// Each of these is the offset up to which one rule has read, so that no byte costs it twice.
	jsonEnd, wordEnd, tokenEnd, nameEnd, unescapedEnd, decodedEnd, searchedEnd, gradedEnd, valueEnd, blockEnd, tableEnd, manifestEnd int
}

// scanText scans text, and the JSON in it.
func (s *scanner) scanText(b []byte, sc scope) {
	s.scanCredentials(b)
	end, state := findTrigger(b, 0, initialState)
	if end == 0 {
		return
	}
	for t := (textScanner{scanner: s, b: b, scope: sc}); end > 0; end, state = findTrigger(b, end, state) {
		if state.run == minWordLength && end > t.wordEnd {
			t.scanWord(end - 1)
		}
		switch triggers := ^uint16(state.masks >> 48); {
		case triggers&jsonTrigger != 0:
			if t.jsonEnd = t.scanEmbeddedJSON(end - 2); t.jsonEnd > end {
				end, state = t.jsonEnd, initialState
			}
		case triggers&backslashTrigger != 0:
			t.scanEscapedString(end - 2)
		case triggers&(percentTrigger|entityTrigger) != 0:
			t.scanEscapedString(end - 3)
		case triggers&urlTrigger != 0:
			t.scanURLPassword(end)
		case triggers&pemTrigger != 0 && end >= len("-----BEG"):
			t.scanPrivateKey(end - len("-----BEG"))
		case hasText(b, end-len("@@ -1,"), "@@ -") && !s.isDiff && !hasText(b, end-len("m@@ -1,"), "m"): // not after a colour code
			end, state = t.scanHunk(end), initialState
		case sc.ignoresNames:
		case triggers&nameTriggers != 0 && end-2 >= t.nameEnd:
			t.scanName(end - 2)
		case triggers&commandTrigger != 0:
			t.scanCommandOption(end - 4)
		}
	}
}

// scanHunk scans the old and the new text of the hunk whose header contains index i, without prefixes, and returns its end.
// An edit that spans lines becomes one marker on each, so that no line is lost.
func (t *textScanner) scanHunk(i int) (end int) {
	t.isDiff = true
	for _, otherPrefix := range []byte("+-") {
		side, starts, shifts, first := append(bytes.Clone(t.b[i:findNextLine(t.b, i)]), '\n'), []int{0}, []int{i}, len(t.edits)
		for end = findNextLine(t.b, i); hasOneOf(t.b, end, " +-\\\r\n") && !hasText(t.b, end, "-----BEGIN"); end = findNextLine(t.b, end) {
			if t.b[end] != otherPrefix {
				starts, shifts, side = append(starts, len(side)), append(shifts, end+1-len(side)), append(side, t.b[end+1:findNextLine(t.b, end)]...)
			}
		}
		t.scanText(side, t.scope)
		if start := bytes.Index(side, []byte("\ntype: Opaque")); start >= 0 && !t.scope.ignoresNames { // "kind" may be outside the hunk
			(&textScanner{scanner: t.scanner, b: side, scope: t.scope}).scanManifest(start + 1)
		}
		edits := slices.Clone(t.edits[first:])
		t.edits = t.edits[:first]
		for _, e := range edits {
			for text, start := side[:e.end], e.start; start < e.end; start = skipClass(text, findNextLine(text, start), space) {
				index, _ := slices.BinarySearch(starts, start+1)
				lineEnd := skipUntil(text, start, newline)
				if lineEnd < e.end {
					e.replacement = Marker
				}
				t.edits = append(t.edits, edit{span{start + shifts[index-1], lineEnd + shifts[index-1]}, e.replacement, e.count})
				e.count = 0
			}
		}
	}
	t.isDiff = false
	return end
}

// scanEmbeddedJSON scans the JSON that may start at the bracket at start, and returns the end of the last JSON.
func (t *textScanner) scanEmbeddedJSON(start int) int {
	b := t.b
	first := skipClass(b, start+1, space)
	if b[start] == '[' && hasOneOf(b, first, "[{") {
		first = skipClass(b, first+1, space)
	}
	if !hasText(b, first, `"`) || b[start] == '{' && !hasText(b, skipClass(b, findClosingQuote(b, first)+1, space), ":") {
		return t.jsonEnd
	}
	value, err := jsontext.NewDecoder(bytes.NewBuffer(b[start:]), lenient).ReadValue()
	if invalid, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		value = b[start : start+int(invalid.ByteOffset)]
	}
	j := t.scanJSON(b[:start+len(value):len(b)], start, t.scope)
	if err != nil || hasText(b, skipClass(b, j.token.end, blank), "=") { // broken JSON, or an index: the rules for text take over at the last name
		return j.previousStart
	}
	return j.token.end
}

// scanEscapedString scans the decoded form of the line, or the string in double quotes, that has an escape at i.
func (t *textScanner) scanEscapedString(i int) {
	b := t.b
	if _, length := appendChar(make([]byte, 0, 8), b[i:], true); length == 1 || i < t.unescapedEnd {
		return
	}
	at := span{i, i}
	for at.start > max(t.unescapedEnd, t.jsonEnd) && b[at.start-1] != '\n' && b[at.start-1] != '"' {
		at.start--
	}
	for at.end < len(b) && b[at.end] != '\n' && (b[at.end] != '"' || b[at.end-1] == '\\') {
		at.end++
	}
	t.unescapedEnd = at.end
	t.scanEscaped(b, at, true, t.getScopeAt(at.start))
}

// getScopeAt returns the scope of the value at start, which is a cursor's if it follows a pagingName.
func (t *textScanner) getScopeAt(start int) scope {
	sc, before := t.scope, bytes.TrimRight(t.b[max(0, start-maxNameLength):start], `=:>"' `)
	if classifyName(before[skipBack(before, len(before), nameChar):]) == pagingName {
		sc.kind = pagingName
	}
	return sc
}
