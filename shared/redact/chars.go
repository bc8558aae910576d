package redact

import (
	"regexp"
	"strings"
	"sync"
)

// class is a set of bytes.
type class uint32

const (
	base64Char class = 1 << iota // of either alphabet
	lower
	upper
	digit
	hexDigit
	dash // - and _
	dot
	slash // / and +
	equals
	tilde
	blank
	newline
	quote
	stringEnd
	escapeChar
	operator
	separator // of the cells of a table
	jsonDelimiter

	letter   = lower | upper
	alnum    = letter | digit
	urlChar  = alnum | dash
	nameChar = urlChar | dot
	wordChar = base64Char | dot | equals | tilde
	space    = blank | newline
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789", hexDigit: "0123456789abcdefABCDEF",
		dash: "-_", dot: ".", slash: "/+", equals: "=", tilde: "~", blank: " \t", newline: "\r\n", quote: "\"'`",
		stringEnd: `"\`, escapeChar: `\%&`, operator: "=:?", separator: ",\t;|", jsonDelimiter: " \t\r\n,:",
	} {
		for _, member := range []byte(members) {
			table[member] |= c | min(c&(alnum|dash|slash), base64Char)
		}
	}
	return table
}()

// span is a range of bytes.
type span struct{ start, end int }

func (s span) slice(b []byte) []byte { return b[s.start:s.end] }

// isClass reports whether b has a byte of class c at i. Here and below, i may be out of range.
func isClass(b []byte, i int, c class) bool { return uint(i) < uint(len(b)) && classes[b[i]]&c != 0 }

func hasText(b []byte, i int, text string) bool {
	return i >= 0 && i+len(text) <= len(b) && string(b[i:i+len(text)]) == text
}

func hasOneOf(b []byte, i int, chars string) bool {
	return uint(i) < uint(len(b)) && strings.IndexByte(chars, b[i]) >= 0
}

func containsClass(b []byte, c class) bool { return skipUntil(b, 0, c) < len(b) }

func isAllClass(b []byte, c class) bool { return skipClass(b, 0, c) == len(b) }

func skipClass(b []byte, i int, c class) int {
	for isClass(b, i, c) {
		i++
	}
	return i
}

func skipBack(b []byte, i int, c class) int {
	for isClass(b, i-1, c) {
		i--
	}
	return i
}

func skipUntil(b []byte, i int, c class) int {
	for uint(i) < uint(len(b)) && classes[b[i]]&c == 0 {
		i++
	}
	return i
}

// truncate returns at most the first n bytes of b. A rule that looks ahead reads no further, which keeps a scan linear.
func truncate(b []byte, n int) []byte { return b[:min(len(b), n)] }

func findLineStart(b []byte, i int) int {
	for i > 0 && (!isClass(b, i-1, newline) || hasText(b, i-1, "\r\n")) {
		i--
	}
	return i
}

// findNextLine returns the index after the next LF, CRLF or CR, or len(b).
func findNextLine(b []byte, i int) int {
	if i = skipUntil(b, i, newline); hasText(b, i, "\r\n") {
		i++
	}
	return min(i+1, len(b))
}

// getIndent returns the indentation of the line that starts at start. That of a blank line exceeds any other.
func getIndent(b []byte, start int) int {
	if end := skipClass(b, start, blank); !isClass(b, end, newline) {
		return end - start
	}
	return len(b)
}

// compileLazily spares a cold start the patterns that its calls do not reach.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// wordSet is a set of words in lower case.
type wordSet map[string]bool

func newWordSet(words string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// hasWord ignores case.
func (set wordSet) hasWord(word []byte) bool {
	return len(word) <= 24 && set[strings.ToLower(string(word))]
}
