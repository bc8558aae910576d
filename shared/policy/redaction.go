package policy

import "github.com/remit-gateway/remit/shared/redact"

// Redaction selects the evidence on which a tool's results are redacted.
type Redaction string

// The redaction settings. The empty one is RedactionFull.
const (
	RedactionFull         Redaction = "full"
	RedactionKnownFormats Redaction = "known_formats"
)

// GetRedactionOptions returns how the tool's results are redacted, apart from the upstream's credentials.
func (t *Tool) GetRedactionOptions() redact.Options {
	return redact.Options{RedactPaths: t.Redact, KeepPaths: t.Keep, KnownFormatsOnly: t.Redaction == RedactionKnownFormats}
}

// checkRedaction checks the keys that a toolkit and a tool share.
func (c cursor) checkRedaction() {
	c.get("redaction").oneOf(string(RedactionFull), string(RedactionKnownFormats))
	c.get("keep").names(cursor.checkResultPath)
}

func (c cursor) checkResultPath(path string) {
	if !validResultPath(path) {
		c.fail("%.80q must be keys joined by dots, with * for any one key; arrays need no mention", path)
	}
}
