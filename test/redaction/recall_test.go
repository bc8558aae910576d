package redaction_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/shared/redact"
)

const minRecall = 0.95

// assignmentTemplates have the name in snake_case as {n}, SNAKE_CASE as {N}, camelCase as {c} and kebab-case as {k}, and the secret as {s}.
var assignmentTemplates = []string{
	// Languages.
	`{c} := "{s}"`, `const {c} = "{s}"`, "var {c} = []byte(`{s}`)", `	{c}: "{s}",`, `req.Header.Set("X-{k}", "{s}")`,
	`{N} = '{s}'`, `    self.{n} = "{s}"`, `{n}: str = "{s}"`, `client = Client(user="bot", {n}="{s}")`, `os.environ["{N}"] = "{s}"`, `x = os.getenv("{N}", "{s}")`,
	`const {c}: string = '{s}';`, `  {c}: '{s}',`, `const x = process.env.{N} || "{s}";`, `private static final String {N} = "{s}";`, `builder.{c}("{s}")`,
	`let {n}: &str = "{s}";`, `let {n} = String::from("{s}");`, `${c} = '{s}';`, `define('{N}', '{s}');`, `:{n} => "{s}",`, `#define {N} "{s}"`,
	`static const char *{n} = "{s}";`, `val {c}: String = "{s}"`, `$env:{N} = "{s}"`, `CREATE USER bot WITH PASSWORD '{s}';`,
	// Configuration.
	`{N}={s}`, `export {N}="{s}"`, `{n}: {s}`, `  {c}: "{s}"`, `      - {N}={s}`, "- name: {N}\n  value: {s}", `{n} = {s}`, `{n} = "{s}"`, `app.{k}={s}`,
	`  "{c}": "{s}",`, `{"{n}":"{s}"}`, `<{c}>{s}</{c}>`, `<add key="{c}" value="{s}" />`, `<db {n}="{s}"/>`, `ENV {N} {s}`, `ENV {N}={s}`, `{N} ?= {s}`,
	`machine a.example login bot password {s}`, `//registry.example/:_authToken={s}`, `url = postgres://app:{s}@db.example/app`,
	// Commands.
	`deploy --{k} {s} --force`, `deploy --{k}={s}`, `docker run -e {N}={s} app`, `{N}={s} ./deploy.sh`, `curl -H "X-{k}: {s}" https://a.example`,
	`curl -H 'Authorization: Bearer {s}' https://a.example`, `curl -u bot:{s} https://a.example`, `mysql -u root -p{s} shop`, `tool config set {n} {s}`,
	// Logs.
	`2026-03-01T09:30:00Z INFO login user=bot {n}={s} status=200`, `GET /v1/items?{n}={s}&page=2 HTTP/1.1`, `DEBUG using {n}: {s}`, `> Authorization: Bearer {s}`,
	`level=debug msg="request" body="{\"{n}\":\"{s}\"}"`, `Config({n}='{s}', debug=True)`, `config: {User:bot {c}:{s} Port:5432}`,
}

var secretNames = []string{
	"password", "db password", "secret", "client secret", "api key", "secret key", "access token", "token", "auth token", "github token",
	"signing key", "mailgun key", "smtp pass", "auth", "credential", "webhook secret", "api key staging",
}

func generateSecret(random *rand.Rand) string {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	generateText := func(alphabet string, length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	generateHex := func(length int) string { return generateText(digits+"abcdef", length) }
	switch length := 16 + random.IntN(33); random.IntN(8) {
	case 0:
		return generateHex(32 + 8*random.IntN(5))
	case 1:
		return strings.Join([]string{generateHex(8), generateHex(4), generateHex(4), generateHex(4), generateHex(12)}, "-")
	case 2:
		return base64.StdEncoding.EncodeToString(generateBytes(random, length))
	case 3:
		return base64.RawURLEncoding.EncodeToString(generateBytes(random, length))
	case 4:
		return generateText(lower+digits, length)
	case 5:
		return generateText(lower+upper+digits+"!#%*+^_-", length)
	default:
		return generateText(lower+upper+digits, length)
	}
}

func generateBytes(random *rand.Rand, length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func formatAssignment(template, name, secret string) string {
	words := strings.Fields(name)
	camel := words[0]
	for _, word := range words[1:] {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	snake := strings.Join(words, "_")
	return strings.NewReplacer("{n}", snake, "{N}", strings.ToUpper(snake), "{c}", camel, "{k}", strings.Join(words, "-"), "{s}", secret).Replace(template)
}

// containsPart reports whether any eight consecutive characters of secret are in text.
func containsPart(text []byte, secret string) bool {
	for i := range len(secret) - 7 {
		if bytes.Contains(text, []byte(secret[i:i+8])) {
			return true
		}
	}
	return false
}

// TestPlantedSecretsAreRedacted puts one assignment between two lines of each file, in a part of at most 200 lines and 16 KiB.
func TestPlantedSecretsAreRedacted(t *testing.T) {
	random, redactor := rand.New(rand.NewPCG(3, uint64(*half))), redact.New(redact.Options{})
	var texts [][]byte
	var secrets []string
	redactedCount := 0
	for _, g := range listGroups(t) {
		for _, path := range g.paths {
			text := readText(t, path)
			if text == nil {
				continue
			}
			lines := strings.SplitAfter(string(text[:min(len(text), 16<<10)]), "\n")
			lines = lines[:min(len(lines), 200)]
			secret := generateSecret(random)
			line := formatAssignment(assignmentTemplates[len(texts)%len(assignmentTemplates)], secretNames[random.IntN(len(secretNames))], secret)
			text = []byte(strings.Join(slices.Insert(lines, random.IntN(len(lines)), line+"\n"), ""))
			texts, secrets = append(texts, text), append(secrets, secret)
			if containsPart(redactor.RedactBody(text).Data, secret) {
				t.Logf("missed: %q", line)
			} else {
				redactedCount++
			}
		}
	}
	oracleCount := 0
	for i, findings := range runGitleaks(t, texts) {
		if slices.ContainsFunc(findings, func(f finding) bool { return containsPart([]byte(f.Match), secrets[i]) }) {
			oracleCount++
		}
	}
	recall := float64(redactedCount) / float64(len(texts))
	summary := fmt.Sprintf("of %d secrets, %.1f%% were redacted, and gitleaks found %.1f%%", len(texts), 100*recall, 100*float64(oracleCount)/float64(len(texts)))
	if t.Log(summary); len(texts) == 0 || recall < minRecall || redactedCount < oracleCount {
		t.Errorf("%s; expected at least %.0f%%, and at least as many as gitleaks", summary, 100*minRecall)
	}
}
