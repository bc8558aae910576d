package redact_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/redact"
)

// base64Layouts are the ways that base64 is written in a response.
var base64Layouts = map[string]func(string) string{
	"standard":   encodeBase64,
	"60 columns": func(text string) string { return wrapLines(encodeBase64(text), 60, "\n") + "\n" },
	"MIME": func(text string) string {
		return "A: b\r\n\r\n" + wrapLines(encodeBase64(text), 76, "\r\n") + "\r\n--end\r\n"
	},
	"YAML": func(text string) string {
		return "a: |\n  " + wrapLines(encodeBase64(text), 64, "\n  ") + "\n  EOF\nname: b\n"
	},
	"twice":    func(text string) string { return encodeBase64(encodeBase64(text)) },
	"variable": func(text string) string { return "CONFIG=" + encodeBase64(text) },
	"path":     func(text string) string { return "https://a.test/v1/" + encodeBase64(text) },
	"contents": func(text string) string {
		return `{"name":".env","encoding":"base64","content":"` + encodeBase64(text) + `"}`
	},
	"contents at 60": func(text string) string {
		return `{"content":` + quoteJSON(wrapLines(encodeBase64(text), 60, "\n")+"\n") + `}`
	},
}

func TestBase64TextIsRedactedAndEncodedAgain(t *testing.T) {
	redactor := redact.New(redact.Options{Credentials: []string{upstreamCredential}})
	for name, encode := range base64Layouts {
		for _, marked := range []string{"DB_PASSWORD=«§»\n", "«" + privateKey + "»\n", "it is «" + upstreamCredential + "»", `{"a":{"password":"«x»"}}`, "caf\xe9 noir\nPWD=«hunter2»\n"} {
			for padding := range 70 {
				input, expected, _ := expandCase(marked + strings.Repeat(" ", 60+padding))
				if result := redactor.RedactBody([]byte(encode(input))); string(result.Data) != encode(expected) || result.Count != 1 {
					t.Errorf("%s of %q:\n     got %q (count %d)\nexpected %q", name, input, result.Data, result.Count, encode(expected))
					break
				}
			}
		}
	}
}

func TestBase64KeepsItsAlphabetAndItsEscapes(t *testing.T) {
	input, expected, _ := expandCase("a=???>>>\nDB_PASSWORD=«§»\nb=??>>\n")
	for name, encode := range map[string]func(string) string{
		"URL alphabet": func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) },
		"query":        func(text string) string { return "?state=" + url.QueryEscape(encodeBase64(text)) + "&n=1" },
	} {
		if got := redact.New(redact.Options{}).RedactText(encode(input)); got != encode(expected) {
			t.Errorf("%s: got %q, expected %q", name, got, encode(expected))
		}
	}
}

func TestDataOfAKubernetesSecretStaysBase64(t *testing.T) {
	for _, layout := range []string{
		`{"kind":"Secret","data":{"tls.key":"§"}}`, `{"items":[{"data":{"a":"§"},"metadata":{"name":"b"},"type":"Opaque"}]}`,
		"apiVersion: v1\ndata:\n  a: §\n\n  b: \"§\"\nkind: Secret\nmetadata:\n  name: swordfish\n",
		"items:\n- data:\n    a: YWJj\n  kind: ConfigMap\n- data:\n    a: §\n  kind: Secret\n- data:\n    a: YWJj\n",
	} {
		for _, secret := range []string{privateKey, "swordfish", "hunter2", "\x00\xff\xfe\x01 binary"} {
			got := redact.New(redact.Options{}).RedactText(strings.ReplaceAll(layout, "§", encodeBase64(secret)))
			if expected := strings.ReplaceAll(layout, "§", encodeBase64(redact.Marker)); got != expected {
				t.Errorf("%.20q: got %q, expected %q", secret, got, expected)
			}
		}
	}
}

func TestContainsMarkerSeesThroughEncodings(t *testing.T) {
	for name, encode := range base64Layouts {
		for offset := range 70 {
			prefix := strings.Repeat("a", offset)
			if !redact.ContainsMarker(encode(prefix+redact.Marker)) || redact.ContainsMarker(encode(prefix+" REDACTED DB_PASSWORD="+generated)) {
				t.Errorf("%s with the marker at offset %d: expected only the text with the marker to be found", name, offset)
				break
			}
		}
	}
	for text, expected := range map[string]bool{
		`{"a":[{"b":"x \u005bREDACTED] y"}]}`: true, `[{"[REDACTED]":1}]`: true, `"a=%5BREDACTED%5D"`: true, `{"a":["REDACTED",1,null]}`: false,
		quoteJSON(wrapLines(encodeBase64(strings.Repeat("\x00\xff", 20)+redact.Marker), 60, "\n")): true,
	} {
		if value, err := jsonval.Parse([]byte(text)); err != nil || redact.ContainsMarker(value) != expected {
			t.Errorf("%s: expected %v (error %v)", text, expected, err)
		}
	}
}

func TestWrappedBase64InADiffIsRedactedAndKeepsItsLines(t *testing.T) {
	encoded := encodeBase64(privateKey)
	diff := "@@ -0,0 +1,6 @@\n+" + wrapLines(encoded, 76, "\n+") + "\n"
	got := redact.New(redact.Options{}).RedactText(diff)
	if strings.Contains(got, encoded[80:120]) || strings.Count(got, "\n+") != strings.Count(diff, "\n+") {
		t.Errorf("expected a marker on each line, got %q", got)
	}
}
