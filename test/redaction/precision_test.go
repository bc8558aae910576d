package redaction_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/redact"
)

const maxAlteredShare = 0.002

var completeKey = regexp.MustCompile(`(?s)-----BEGIN[A-Z ]*PRIVATE KEY.*?-----END[A-Z ]*PRIVATE KEY`)

// literalCredential matches the example credentials that gitleaks leaves out, for their low entropy or as well known: a quoted
// or whole-line literal under a name that can only mean a secret, a password in a URL, a header's token, a cookie and an AWS key id.
var literalCredential = regexp.MustCompile(`(?im)(?:password|secret|api[_-]?key|code_verifier|access_?(?:token|key))["']?\s*[:=]\s*["'][\w@!~+/-]{3,}["']|` +
	`^\s*\w*(?:password|secret|token)(?:: |=)[a-z\d]{6,}$|://[\w%]+:[\w@%]+@\w|["'` + "`" + `](?:token|bearer) \w*\d{3}|cookies?["':\s[]+\w+=\w|(?-i:AKIA[A-Z\d]{16})`)

func countLinesOutsideKeys(text []byte) int {
	return bytes.Count(completeKey.ReplaceAll(text, nil), []byte("\n"))
}

// describeChange returns the text around the first difference.
func describeChange(before, after []byte) []byte {
	i := 0
	for i < min(len(before), len(after)) && before[i] == after[i] {
		i++
	}
	return before[max(0, i-50):min(len(before), i+50)]
}

func TestRealFilesPassUnchanged(t *testing.T) {
	redactor := redact.New(redact.Options{})
	for _, g := range listGroups(t) {
		var paths []string
		var originals, results [][]byte
		fileCount := 0
		for _, path := range g.paths {
			text := bytes.TrimPrefix(readText(t, path), []byte("\ufeff"))
			if text == nil {
				continue
			}
			fileCount++
			// JSON with half of a surrogate pair is repaired, which is no redaction.
			if result := redactor.RedactBody(text).Data; !bytes.Equal(result, text) && (!json.Valid(text) || jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))) {
				paths, originals, results = append(paths, path), append(originals, text), append(results, result)
				if bytes.Count(result, []byte("\n")) < countLinesOutsideKeys(text) {
					t.Errorf("%s lost a line outside a private key", path)
				}
			}
		}
		alteredCount, literalCount := 0, 0
		for i, findings := range runGitleaks(t, originals) {
			switch {
			case len(findings) > 0:
			case literalCredential.Match(originals[i]):
				literalCount++
				t.Logf("literal credential in %s: %q", paths[i], describeChange(originals[i], results[i]))
			default:
				alteredCount++
				t.Logf("altered %s: %q", paths[i], describeChange(originals[i], results[i]))
			}
		}
		excludedCount := len(paths) - alteredCount
		share := float64(alteredCount) / float64(fileCount-excludedCount)
		t.Logf("%s: %d of %d files altered (%.2f%%). Left out: %d with a finding of gitleaks, and %d with a literal credential",
			g.name, alteredCount, fileCount-excludedCount, 100*share, excludedCount-literalCount, literalCount)
		if fileCount == 0 || share > maxAlteredShare {
			t.Errorf("%s: expected at most %.1f%% of the files to be altered", g.name, 100*maxAlteredShare)
		}
	}
}
