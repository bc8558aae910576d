// Package redact replaces the secrets in JSON and text, and leaves every other byte as it is.
//
// A value is redacted on evidence, never on a name near it alone. There are three kinds:
//
//  1. The value is the upstream's credential, has a published format, or is at a listed path.
//  2. Its name can only mean a secret, and the value is a literal.
//  3. Its name is like a secret's, and the value looks generated.
//
// For the last two, classifyName and gradeValue weigh the evidence and isSecret decides. The scanners only pair
// names with values. They collect edits; escapes and base64 are decoded one layer at a time and scanned again.
package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/jsonval"
)

const (
	// Marker replaces a secret.
	Marker        = "[REDACTED]"
	quotedMarker  = `"` + Marker + `"`
	base64Marker  = "W1JFREFDVEVEXQ=="
	byteOrderMark = "\ufeff"
	maxPasses     = 8
)

// Options configure a Redactor. The zero value gives the built-in rules.
type Options struct {
	// Credentials are replaced wherever they occur, in any common encoding.
	Credentials []string
	// A path is dotted keys from the root of a JSON value. It passes through arrays, and * matches any key or index.
	// The value at one of RedactPaths is replaced whole. That at one of KeepPaths is treated as with KnownFormatsOnly.
	RedactPaths, KeepPaths []string
	// KnownFormatsOnly applies only the first kind of evidence.
	KnownFormatsOnly bool
}

// Redactor is immutable and safe for concurrent use.
type Redactor struct {
	plainNeedles, encodedNeedles []needle // the first are searched for everywhere, and the second in long words
	root                         scope
}

// New returns a Redactor.
func New(options Options) *Redactor {
	r := &Redactor{root: scope{ignoresNames: options.KnownFormatsOnly}}
	for _, credential := range options.Credentials {
		if credential = strings.TrimSpace(credential); credential != "" {
			r.addCredential(credential)
		}
	}
	for i, path := range slices.Concat(options.RedactPaths, options.KeepPaths) {
		r.root.paths = &pathRule{path, i >= len(options.RedactPaths), r.root.paths}
	}
	return r
}

// Result is redacted data, in which Count values were replaced.
type Result struct {
	Data   []byte
	IsJSON bool
	Count  int
}

// RedactBody redacts data as JSON if it is one JSON value, and otherwise as text. JSON is returned as valid
// UTF-8 with no byte-order mark. RedactBody never writes to data, and returns data itself if nothing changes.
func (r *Redactor) RedactBody(data []byte) Result {
	s, result := r.acquireScanner(), Result{Data: data}
	defer scanners.Put(s)
	for pass := 0; pass == 0 || s.needsRescan && pass < maxPasses; pass++ {
		if result.Data, result.IsJSON = s.scanBody(result.Data); len(s.edits) > 0 {
			redacted, count := applyEdits(result.Data, mergeEdits(s.edits))
			result.Data, result.Count = redacted, result.Count+count
		}
	}
	return result
}

// RedactText is RedactBody for a message.
func (r *Redactor) RedactText(text string) string { return string(r.RedactBody([]byte(text)).Data) }

// markerFinder searches for the Marker as other Redactors do for a credential.
var markerFinder = New(Options{Credentials: []string{Marker}, KnownFormatsOnly: true})

// ContainsMarker reports whether any string or key of a value parsed by jsonval has the Marker, plain or encoded.
func ContainsMarker(value any) bool {
	s := markerFinder.acquireScanner()
	defer scanners.Put(s)
	return jsonval.AnyString(value, func(text string) bool {
		s.scanText([]byte(text), markerFinder.root)
		return s.foundCredential
	})
}

// scope is what the enclosing JSON says of a value. It is small enough for registers.
type scope struct {
	paths        *pathRule
	columns      *[]nameKind // of a table, for the array of its rows
	kind         nameKind
	ignoresNames bool // only the first kind of evidence applies
}

// scanner is the working memory of one call.
type scanner struct {
	*Redactor
	edits           []edit
	members         []member        // a stack
	decoded         []byte          // a stack
	keys            *[1024]keyClass // a cache
	decodeBudget    int             // how many more bytes the current value may decode to; 0 outside a value
	foundCredential bool
	hasOpenKey      bool // a private key began, and did not end in the same string
	isDiff          bool // the text is one side of a diff
	needsRescan     bool // an edit split a word, which may uncover another secret
}

var scanners = sync.Pool{New: func() any { return &scanner{keys: new([1024]keyClass)} }}

func (r *Redactor) acquireScanner() *scanner {
	s := scanners.Get().(*scanner)
	*s = scanner{Redactor: r, keys: s.keys, edits: s.edits[:0], members: s.members[:0], decoded: s.decoded}
	return s
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// scanBody sets s.edits, and returns the data that they apply to.
func (s *scanner) scanBody(data []byte) (_ []byte, isJSON bool) {
	s.edits, s.needsRescan = s.edits[:0], false
	value := jsontext.Value(bytes.TrimPrefix(data, []byte(byteOrderMark)))
	if value.IsValid(jsontext.AllowDuplicateNames(true)) {
		s.scanJSON(value, 0, s.root)
		return value, true
	}
	if value.IsValid(lenient) {
		repaired, _ := jsontext.AppendFormat(nil, value, lenient) // replaces what is not UTF-8
		return s.scanBody(repaired)
	}
	s.scanText(data, s.root)
	return data, false
}

// edit replaces a span that holds count secrets.
type edit struct {
	span
	replacement string
	count       int
}

func (s *scanner) replaceSpan(b []byte, at span, replacement string) {
	for at.end < len(b) && !utf8.RuneStart(b[at.end]) { // a limit on a value's length may fall inside a character
		at.end++
	}
	if at.start < at.end && string(at.slice(b)) != replacement {
		s.edits = append(s.edits, edit{at, replacement, 1})
		s.needsRescan = s.needsRescan || isClass(b, at.start-1, alnum) || isClass(b, at.end, nameChar)
	}
}

// mergeEdits sorts edits in place and joins those that overlap. Of two with one span, base64Marker wins, and else the shorter.
func mergeEdits(edits []edit) []edit {
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(a.start-b.start, b.end-a.end, len(strings.TrimPrefix(a.replacement, base64Marker))-len(strings.TrimPrefix(b.replacement, base64Marker)))
	})
	merged := edits[:min(len(edits), 1)]
	for _, e := range edits {
		if last := &merged[len(merged)-1]; e.start < last.end || e.span == last.span {
			last.end = max(last.end, e.end)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func applyEdits(data []byte, edits []edit) (out []byte, count int) {
	parts, offset := make([][]byte, 0, 2*len(edits)+1), 0
	for _, e := range edits {
		parts = append(parts, data[offset:e.start], []byte(e.replacement))
		offset, count = e.end, count+e.count
	}
	return bytes.Join(append(parts, data[offset:]), nil), count
}
