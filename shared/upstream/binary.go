package upstream

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// minTextRunLength is the length of the shortest run of text that is searched in binary data. In compressed
// data such runs are rare, and too short to hold evidence by chance.
const minTextRunLength = 12

// isBinary reports whether a marker would corrupt body although it is valid UTF-8: it has NULs, and is
// no declared text, as a tar file is, or has them between its characters, as ASCII in UTF-16 does.
func isBinary(body []byte, mediaType string) bool {
	count := bytes.Count(body, []byte{0})
	return count > 0 && (3*count > len(body) || !isText(body, mediaType))
}

// containsSecret reports whether binary data has the credential, a run of ASCII or UTF-16 text with a secret, or JSON with one.
func (r *Request) containsSecret(data []byte) bool {
	var text []byte
	for start, end := 0, 0; start < len(data); start = end + 1 {
		for end = start; end < len(data) && (data[end]-' ' <= '~'-' ' || data[end] == 0 || data[end]-'\t' <= '\r'-'\t'); {
			end++
		}
		if end-start >= minTextRunLength {
			text = append(append(text, data[start:end]...), '\n')
		}
	}
	// A NUL ends a string, or is half of a character.
	for _, replacement := range []string{"\n", ""} {
		if r.redactor.RedactBody(bytes.ReplaceAll(text, []byte{0}, []byte(replacement))).Count > 0 {
			return true
		}
	}
	isShortEcho := func(part string) bool { return len(part) >= minTextRunLength/2 && bytes.Contains(data, []byte(part)) }
	return slices.ContainsFunc(parts(r.credential), isShortEcho) || jsontext.Value(data).IsValid(lenient) && r.redactor.RedactBody(data).Count > 0
}
