package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"unicode/utf8"
)

// minWrapWidth is the shortest line of wrapped base64 or hex.
const minWrapWidth = 32

// block is base64 or hex, on one line or wrapped at width.
type block struct {
	span
	width     int
	lineBreak []byte // with the indentation; nil unless the block is wrapped
	joined    []byte // the block without line breaks
}

// readBlock returns the block that starts at start. It continues on each line that holds nothing else and is no wider than the first.
func readBlock(b []byte, start int, isText bool) block {
	end := skipClass(b, start, base64Char)
	k := block{span: span{start, skipClass(b, end, equals)}, width: end - start}
	k.joined = slices.Clip(k.slice(b))
	for width := k.width; width == k.width && width >= minWrapWidth && isClass(b, end, newline); {
		next := skipClass(b, findNextLine(b, end), blank)
		lineEnd := skipClass(b, next, base64Char)
		line := b[next:skipClass(b, lineEnd, equals)]
		endsLine := next+len(line) == len(b) || hasOneOf(b, next+len(line), "\r\n\"'`<")
		// A word on the next line, such as EOF, is rarely whole groups of base64 that decode to text.
		if width = lineEnd - next; width == 0 || width > k.width || !endsLine || isText && len(line) == width && width < minWordLength && !isBase64Text(line) {
			break
		}
		k.end, k.lineBreak, k.joined, end = next+len(line), b[end:next], append(k.joined, line...), lineEnd
	}
	return k
}

// selectEncoding returns the base64 alphabet that text is written in, without padding.
func selectEncoding(text []byte) *base64.Encoding {
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		return base64.RawURLEncoding
	}
	return base64.RawStdEncoding
}

// decodeBase64Text appends what text, which may be cut off, decodes to. It reports whether that is text:
// UTF-8 or mostly ASCII, with no control characters but white space and ESC.
func decodeBase64Text(out, text []byte) ([]byte, bool) {
	if text = bytes.TrimRight(text, "="); len(text)%4 == 1 {
		text = text[:len(text)-1]
	}
	out, err := selectEncoding(text).AppendDecode(out, text)
	if err != nil || slices.ContainsFunc(out, func(c byte) bool { return c < ' ' && (c < '\t' || c > '\r') && c != 0x1b }) {
		return out, false
	}
	return out, utf8.Valid(out) || len(bytes.ToValidUTF8(out, nil))*6 >= len(out)*5
}

// isBase64Text reports whether value is whole groups of base64 that decode to UTF-8 text.
func isBase64Text(value []byte) bool {
	decoded, isText := decodeBase64Text(nil, value)
	return isText && len(value)%4 == 0 && utf8.Valid(decoded)
}

// scanBase64 redacts the text that the base64 at start decodes to, and encodes it again in the same alphabet and width.
func (t *textScanner) scanBase64(start int) {
	if _, isText := decodeBase64Text(make([]byte, 0, minWordLength), t.b[start:start+minWordLength]); !isText {
		return // the first characters rule out nearly all words and binary data
	}
	k, sc := readBlock(t.b, start, true), t.getScopeAt(start)
	t.decodedEnd, sc.ignoresNames = k.end, sc.ignoresNames || sc.kind == pagingName
	decoded, isText := decodeBase64Text(nil, k.joined)
	first := len(t.edits)
	if !isText || len(t.scanDecoded(decoded, sc)) == 0 {
		return
	}
	redacted, count := applyEdits(decoded, t.edits[first:])
	encoding := selectEncoding(k.joined)
	if len(k.joined)%4 == 0 {
		encoding = encoding.WithPadding(base64.StdPadding)
	}
	lines := slices.Collect(slices.Chunk(encoding.AppendEncode(nil, redacted), k.width))
	t.edits, t.searchedEnd = append(t.edits[:first], edit{k.span, string(bytes.Join(lines, k.lineBreak)), count}), k.end
}
