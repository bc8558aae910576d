package upstream

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const withheldFault = "the upstream's reply is binary and holds a secret, so it was withheld"

// decodeText returns body as UTF-8 if its encoding is known, and otherwise unchanged. It never guesses one.
func decodeText(body []byte, mediaType, charset string) (_ []byte, isUTF8 bool) {
	declared, err := htmlindex.Get(charset)
	switch {
	case err == nil && declared != unicode.UTF8:
		return transcode(body, declared), true
	case utf8.Valid(body):
		return body, true
	case !bytes.HasPrefix(body, []byte("\xff\xfe")) && !bytes.HasPrefix(body, []byte("\xfe\xff")):
		return body, false
	}
	if text := transcode(body, unicode.UTF8); isText(text, mediaType) { // UTF-16, by its byte-order mark
		return text, true
	}
	return body, false
}

// transcode decodes body by its byte-order mark, or else by from.
func transcode(body []byte, from encoding.Encoding) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), body) // decoders replace what they cannot read
	return text
}

func isText(body []byte, mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml") ||
		jsontext.Value(body).IsValid(lenient)
}

// setBody redacts body into the reply's Result, or sets its Fault.
func (r *Request) setBody(reply *Reply, body []byte, mediaType, charset string) {
	body, isUTF8 := decodeText(body, mediaType, charset)
	if isUTF8 && isBinary(body, mediaType) && r.containsSecret(body) {
		reply.Fault = withheldFault
		return
	}
	unknownCharset := !isUTF8 && isText(body, mediaType)
	if unknownCharset {
		body = r.redactBytes(body)
	}
	if unknownCharset && reply.Result.Status >= http.StatusMultipleChoices { // an error is quoted in a JSON string
		body, isUTF8 = transcode(body, unicode.UTF8), true
	}
	if isUTF8 {
		redacted := r.redactBody(body)
		if reply.Result.Body = redacted.Data; redacted.IsJSON {
			reply.Result.Kind = JSON
		}
		return
	}
	if r.containsSecret(body) {
		reply.Fault = withheldFault
		return
	}
	reply.Result.Kind, reply.Result.Body, reply.Result.MediaType = Binary, body, r.redactText(mediaType)
}

// redactBytes redacts text of an unknown charset, and keeps every other byte. It reads the text
// as Latin-1, which has one character for each byte, so that the rules for JSON apply too.
func (r *Request) redactBytes(body []byte) []byte {
	content := bytes.TrimPrefix(body, []byte(byteOrderMark))
	text, _ := charmap.ISO8859_1.NewDecoder().Bytes(content)                                                  // every byte decodes
	redacted, _ := encoding.ReplaceUnsupported(charmap.ISO8859_1.NewEncoder()).Bytes(r.redactBody(text).Data) // redaction adds only ASCII
	return slices.Concat(body[:len(body)-len(content)], redacted)
}
