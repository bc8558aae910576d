package redact

import (
	"bytes"
	"encoding/hex"
	"html"
	"net/url"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxExpansion limits the layers of one value, in all, to this multiple of its size. What is past that is replaced unread.
const maxExpansion = 16

// scanDecoded scans one decoded layer, and returns its edits, merged. They are the last of s.edits.
func (s *scanner) scanDecoded(decoded []byte, sc scope) []edit {
	first := len(s.edits)
	if s.decodeBudget == 0 {
		s.decodeBudget = maxExpansion * (len(decoded) + 1)
		defer func() { s.decodeBudget = 0 }()
	}
	if len(decoded) < s.decodeBudget {
		s.decodeBudget -= len(decoded)
		s.scanText(decoded, sc)
	} else {
		s.replaceSpan(decoded, span{0, len(decoded)}, Marker)
	}
	s.edits = s.edits[:first+len(mergeEdits(s.edits[first:]))]
	return s.edits[first:]
}

// scanEscaped scans a span of b with one layer of escapes removed, and maps the edits back.
func (s *scanner) scanEscaped(b []byte, at span, isText bool, sc scope) {
	rawOffset, decodedOffset := at.start, 0
	mapOffset := func(offset int) int {
		for char := make([]byte, 0, 8); decodedOffset < offset; decodedOffset += len(char) {
			var length int
			char, length = appendChar(char[:0], b[rawOffset:at.end], isText)
			rawOffset += length
		}
		return rawOffset
	}
	base := len(s.decoded)
	s.decoded = appendUnescaped(s.decoded, at.slice(b), isText)
	edits := s.scanDecoded(s.decoded[base:], sc)
	s.decoded = s.decoded[:base]
	for i, e := range edits {
		switch e.span = (span{mapOffset(e.start), mapOffset(e.end)}); {
		case isText && strings.Contains(e.replacement, Marker): // without quotes, whose escape is not known
			e.replacement = Marker
		case isText && bytes.IndexByte(e.slice(b), '%') >= 0:
			e.replacement = url.QueryEscape(e.replacement)
		default:
			quoted, _ := jsontext.AppendQuote(nil, e.replacement) // a replacement is ASCII
			e.replacement = string(quoted[1 : len(quoted)-1])
		}
		edits[i] = e
	}
}

// appendUnescaped removes one layer of JSON's escapes, and with isText also of percent-encoding and HTML entities.
func appendUnescaped(out, b []byte, isText bool) []byte {
	for length := 0; ; b = b[length:] {
		plain := len(b)
		if isText {
			plain = skipUntil(b, 0, escapeChar)
		} else if n := bytes.IndexByte(b, '\\'); n >= 0 {
			plain = n
		}
		if out, b = append(out, b[:plain]...), b[plain:]; len(b) == 0 {
			return out
		}
		out, length = appendChar(out, b, isText)
	}
}

var escapedBytes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendChar appends the value of the escape, or else the byte, that b starts with, and returns the length of that.
func appendChar(out, b []byte, isText bool) ([]byte, int) {
	switch {
	case b[0] == '\\' && len(b) > 1 && escapedBytes[b[1]] != 0:
		return append(out, escapedBytes[b[1]]), 2
	case parseCodeUnit(b) >= 0:
		if pair := utf16.DecodeRune(parseCodeUnit(b), parseCodeUnit(b[6:])); pair != utf8.RuneError {
			return utf8.AppendRune(out, pair), 12
		}
		return utf8.AppendRune(out, parseCodeUnit(b)), 6
	case isText && b[0] == '%' && isClass(b, 1, hexDigit) && isClass(b, 2, hexDigit):
		out, _ = hex.AppendDecode(out, b[1:3])
		return out, 3
	case isText && b[0] == '&':
		if end := skipClass(truncate(b, 10), 2, alnum); hasText(b, end, ";") {
			if text := html.UnescapeString(string(b[:end+1])); utf8.RuneCountInString(text) == 1 {
				return append(out, text...), end + 1
			}
		}
	}
	return append(out, b[0]), 1
}

// parseCodeUnit returns the value of the \uXXXX that b starts with, or -1.
func parseCodeUnit(b []byte) rune {
	if !hasText(b, 0, `\u`) || len(b) < 6 || !isAllClass(b[2:6], hexDigit) {
		return -1
	}
	unit, _ := hex.AppendDecode(make([]byte, 0, 2), b[2:6])
	return rune(unit[0])<<8 | rune(unit[1])
}
