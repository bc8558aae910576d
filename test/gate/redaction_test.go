package gate_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/test/harness"
)

const (
	configPath     = "/call/git/config"
	configDocument = `{"content":"password: hunter2","invite":{"token":"q7Zx81KfW0mB4tLs"},"debug":"the-desk-credential"}`
)

func formatRedactionPolicy(toolkitKeys, toolKeys string) string {
	return fmt.Sprintf(`
toolkits:
  git:
    {url: $UPSTREAM, tenancy: shared, auth: {type: bearer, secret: desk-token}, expose_headers: [Link], %s tools: {
      get_config: {description: d, route: GET /config, domain: contracts, %s},
      put_config: {description: d, route: PUT /config, capability: edit, entity: config, pool: none, input: {properties: {content: {type: string}}}}}}
classes: {qa: {reads: [contracts], capabilities: [edit], writable_fields: {config: [content]}}}
account_kits: {standard: {connections: {mode: open}}}
`, toolkitKeys, toolKeys)
}

func TestRedactionAndKeepOnAToolkitOrATool(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		toolkitKeys, toolKeys string
		kept                  []string
	}{
		{"", "", nil},
		{"redaction: known_formats,", "", []string{"hunter2", "q7Zx"}},
		{"", "redaction: known_formats", []string{"hunter2", "q7Zx"}},
		{"redaction: known_formats,", "redaction: full", nil},
		{"redaction: known_formats,", "redact: [content]", []string{"q7Zx"}},
		{"keep: [content, debug],", "", []string{"hunter2"}},
		{"keep: [content],", "keep: [invite]", []string{"hunter2", "q7Zx"}},
	} {
		w.apply(formatRedactionPolicy(c.toolkitKeys, c.toolKeys))
		w.upstream.Next(harness.Reply(200, configDocument), harness.Reply(200, configDocument))
		count := 3 - len(c.kept)
		w.bot.Get(configPath).OK().WithHeader("Remit-Redactions", fmt.Sprint(count)).Contains(c.kept...).Lacks("the-desk-credential")
		w.bot.MCP().Call("get_config", `{}`).At("result._meta").Has(`{"remit/redactions":%d}`, count)
	}
}

func TestRedactionSettingsAreChecked(t *testing.T) {
	w := newWorld(t)
	for keys, expected := range map[string]string{"redaction: none,": "known_formats", "keep: [a..b],": "joined by dots"} {
		for _, text := range []string{formatRedactionPolicy(keys, ""), formatRedactionPolicy("", keys)} {
			w.owner.Apply("", harness.File{Name: "p.yaml", Text: strings.Replace(text, "$UPSTREAM", w.upstream.URL, 1)}).Contains(expected).Lacks(`"version"`)
		}
	}
}

func TestRedactionSettingsDoNotWeakenTheLedger(t *testing.T) {
	w := newWorld(t)
	w.apply(formatRedactionPolicy("redaction: known_formats, keep: [content],", ""))
	w.owner.Entry(w.bot.Put(configPath, `{"content":"password: hunter2"}`).OK()).Has(`{"arguments":{"content":"password: [REDACTED]"}}`)
}

func TestCountCoversHeadersAndReplaysAndIsAbsentFromACleanResult(t *testing.T) {
	w := newWorld(t)
	w.apply(formatRedactionPolicy("", ""))
	w.upstream.Next(harness.Reply(200, `{"token":"USDC"}`), harness.Reply(200, `{"token":"USDC"}`), func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Link", "</config?k=the-desk-credential>")
		harness.Reply(200, configDocument)(rw, r)
	})
	w.bot.Get(configPath).Is(`{"token":"USDC"}`).WithHeader("Remit-Redactions", "")
	w.bot.MCP().Call("get_config", `{}`).Contains("USDC").Lacks("remit/redactions")
	const arguments = `{"content":"a","idempotency_key":"k-1"}`
	w.bot.MCP().Call("put_config", arguments).At("result._meta").Has(`{"remit/redactions":4}`)
	replay := w.bot.MCP().Call("put_config", arguments).At("result._meta").Has(`{"remit/redactions":4,"remit/replayed":true}`)
	w.bot.MCP().Tool("check_call", `{"call_id":`+replay.At("remit/call_id").Body+`}`).Has(`{"redactions":4}`)
}

func TestRedactedFileCannotBeWrittenBackInBase64(t *testing.T) {
	w := newWorld(t)
	w.apply(formatRedactionPolicy("", ""))
	encode := func(text string) string {
		return `{"content":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`
	}
	const source = "def login(user: str, password: str):\n    token = get_token(user)\n"
	w.upstream.Next(harness.Reply(200, encode("PORT=80\nDB_PASSWORD=hunter2\n")), harness.Reply(200, encode(source)))
	redacted := w.bot.Get(configPath).Is("%s", encode("PORT=80\nDB_PASSWORD=[REDACTED]\n")).Body
	unchanged := w.bot.Get(configPath).Is("%s", encode(source)).Body
	w.upstream.Take()
	w.bot.Put(configPath, redacted).Refused(400, "invalid_input").Has(`{"fields":["content"]}`).Contains("Do not blank or omit").Lacks("Leave out")
	w.bot.MCP().Tool("put_config", redacted).Refused(400, "invalid_input")
	w.upstream.None(t)
	w.bot.Put(configPath, unchanged).OK()
}

func TestCompressedArchiveWhoseBytesLookLikeASecretIsReturned(t *testing.T) {
	var archive bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
	if _, err := writer.Write([]byte("\x93\x01pwd=\xe2\x07\xb1 \xf0://a:\x90\x11@\xfe")); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	newWorld(t).expectBinary(t, "application/gzip", archive.String(), archive.String())
}

func TestTarFileIsWithheldRatherThanCorrupted(t *testing.T) {
	w := newWorld(t)
	tarFile := func(text string) string {
		return "a.env" + strings.Repeat("\x00", 95) + strings.Repeat("PORT=80\n", 100) + text
	}
	w.upstream.Next(harness.ReplyAs(200, "application/x-tar", tarFile("DB_PASSWORD=hunter2\n")), harness.ReplyAs(200, "application/x-tar", tarFile("")))
	w.bot.Get(aRead).Refused(502, "upstream_error").Contains("withheld")
	if got := w.bot.Get(aRead).OK().Body; got != tarFile("") {
		t.Errorf("expected a tar file with no secret to be unchanged, got %q", got)
	}
}
