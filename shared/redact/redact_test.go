package redact_test

import (
	"encoding/base64"
	"flag"
	"fmt"
	"go/build"
	"html"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/redact"
)

func TestBody(t *testing.T) {
	r := redact.New(redact.Options{Credentials: []string{"", "ab1", "RED", "12345678", "Bearer own-key-1", "own-key-z"}, RedactPaths: []string{"rows.ssn", "map.*.pin", "a.b"}})
	for _, c := range []struct {
		name, in, expected string
		isJSON             bool
	}{
		{"paths", `{"rows":[[{"ssn":{"a":1},"n":1}]],"ssn":1,"map":{"x":{"pin":null}},"a.b":1}`, `{"rows":[[{"ssn":"█","n":1}]],"ssn":1,"map":{"x":{"pin":"█"}},"a.b":"█"}`, true},
		{"* for an index", `{"map":[{"pin":1},{"x":{"pin":2}}]}`, `{"map":[{"pin":"█"},{"x":{"pin":"█"}}]}`, true},
		{"path into a string", `{"rows":"[{\"ssn\":1}]"}`, `{"rows":"[{\"ssn\":\"█\"}]"}`, true},
		{"path in cut-off JSON", `{"rows":[{"ssn":[1,`, `{"rows":[{"ssn":"█"`, false},
		{"value before name", `{"Value":1234,"Key":"api_key"}`, `{"Value":"█","Key":"api_key"}`, true},
		{"numbers", `{"n":9123456780,"password":1234}`, `{"n":"█","password":"█"}`, true},
		{"numbers in lists", `[["--password",1234],["pass",7]]`, `[["--password","█"],["pass",7]]`, true},
		{"a cut uncovers a word", `{"n":"a own-key-1ghp_` + generateToken(36) + `"}`, `{"n":"a ██"}`, true},
		{"keys stay distinct", `{"ab1":1,"12345678":2}`, `{"█":1,"█#2":2}`, true},
		{"short secret", `ab1 cab12 YWIx RED`, `█ cab12 █ █`, false},
		{"credential without its scheme", `{"cursor":"own-key-1"}`, `{"cursor":"█"}`, true},
		{"byte-order mark", "\ufeff{\"secret\":\"x\"}", `{"secret":"█"}`, true},
		{"invalid UTF-8", "{\"pass\xffword\":\"x\",\"a\":\"\\ud800\",\"n\":1.50}", "{\"pass\ufffdword\":\"█\",\"a\":\"\ufffd\",\"n\":1.50}", true},
		{"deep", strings.Repeat(`{"a":`, 30000) + `{"secret":"x"}`, strings.Repeat(`{"a":`, 30000) + `{"secret":"█"}`, false},
		{"endless escapes", "%" + strings.Repeat("25", 40) + "41", "█", false},
	} {
		got := r.RedactBody([]byte(c.in))
		if expected := strings.ReplaceAll(c.expected, "█", redact.Marker); string(got.Data) != expected || got.IsJSON != c.isJSON {
			t.Errorf("%s: got %.200s, %v; expected %.200s, %v", c.name, got.Data, got.IsJSON, expected, c.isJSON)
		}
	}
}

func TestKeepExemptsAPathFromTheRulesForNames(t *testing.T) {
	r := redact.New(redact.Options{Credentials: []string{upstreamCredential}, KeepPaths: []string{"files.content", "*.invite.token", "card"}, RedactPaths: []string{"card.pin"}})
	for _, marked := range []string{
		`{"files":[{"content":"password: hunter2 «` + upstreamCredential + `» «` + jwt + `»","note":"password: «hunter2»"}],"content":"password: «hunter2»"}`,
		`{"team":{"invite":{"token":"§"},"token":"«§»"}}`, `{"card":{"password":"x","pin":"«1»","a":[{"name":"password","value":"x"}]}}`,
		`{"files":"[{\"content\":{\"password\":\"x\"},\"password\":\"«x»\"}]"}`, `{"files":{"content":"` + encodeBase64("DB_PASSWORD="+generated) + `"}}`,
	} {
		if input, expected, _ := expandCase(marked); r.RedactText(input) != expected {
			t.Errorf("got %s, expected %s", r.RedactText(input), expected)
		}
	}
}

func TestCleanJSONIsReturnedItself(t *testing.T) {
	in := []byte(record)
	if out := redact.New(redact.Options{Credentials: []string{"own-key-1"}, RedactPaths: []string{"a.b"}}).RedactBody(in).Data; &out[0] != &in[0] || len(out) != len(in) {
		t.Errorf("got a copy: %s", out)
	}
}

func TestPlantedSecretNeverSurvives(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 2))
	random := func(alphabet string, n int) string { return generateText(rnd, alphabet, n) }
	wrappers := []func(string) string{
		url.QueryEscape, url.PathEscape, html.EscapeString,
		func(s string) string { return `{"a":[` + quoteJSON(s) + `]}` },
		func(s string) string { return `{` + quoteJSON(s) + `:1}` },
		func(s string) string { return `log {"a":` + strings.TrimSuffix(quoteJSON(s), `"`) },
	}
	for range 5000 {
		// No wrapper changes the core, so it shows wherever the secret is left.
		core := random("GHJKMNPQ", 10)
		secret := "k" + random(`ab1/+=&<"'é😀 `, rnd.IntN(6)) + core + random(`xy9/+=&>"\%`, rnd.IntN(6))
		text := random("abc :", rnd.IntN(5)) + secret + random("xyz ,", rnd.IntN(5))
		if rnd.IntN(3) == 0 {
			text = []*base64.Encoding{base64.StdEncoding, base64.URLEncoding}[rnd.IntN(2)].EncodeToString([]byte(text))
			core = text[len(text)/2-3:][:6]
		}
		for range rnd.IntN(3) {
			text = wrappers[rnd.IntN(len(wrappers))](text)
		}
		if out := checkInvariants(t, redact.New(redact.Options{Credentials: []string{secret}}), []byte(text)); strings.Contains(out, core) || out == text {
			t.Fatalf("secret %s\n in %s\nout %s", secret, text, out)
		}
	}
}

func TestEchoGoesAtEveryOffsetOfALongResult(t *testing.T) {
	const own = "own-key-1"
	r := redact.New(redact.Options{Credentials: []string{own, "12345678"}})
	for n := range 2100 {
		in := `[` + strings.Repeat(`"a",`, n/4) + `"` + generateToken(n%4) + own + `",` + strings.Repeat(`1,`, n/2) + `12345678]`
		if out := checkInvariants(t, r, []byte(in)); strings.Contains(out, own) || strings.Contains(out, "12345678") {
			t.Fatalf("offset %d: %s", n, out)
		}
	}
}

func TestTimeIsLinear(t *testing.T) {
	r := redact.New(redact.Options{Credentials: []string{"own-key-1"}})
	for _, unit := range hostile {
		for _, header := range []string{"", "id,token\n"} {
			in := []byte(header + strings.Repeat(unit, 1<<18/len(unit)) + "\n")
			start := time.Now()
			r.RedactBody(in)
			// Linear work takes under 0.2 s, and quadratic work over 5 s.
			if elapsed := time.Since(start); elapsed > 3*time.Second {
				t.Errorf("%q repeated took %v", unit, elapsed)
			}
		}
	}
}

// checkInvariants asserts what holds for any input.
func checkInvariants(t *testing.T, r *redact.Redactor, in []byte) string {
	t.Helper()
	before := string(in)
	result := r.RedactBody(in)
	out, isJSON := result.Data, result.IsJSON
	if string(in) != before {
		t.Fatalf("the input %q was changed", before)
	}
	if isJSON && !jsontext.Value(out).IsValid(jsontext.AllowDuplicateNames(true)) {
		t.Fatalf("%q became invalid JSON %q", in, out)
	}
	if isChanged := string(out) != before; result.Count > 0 && !isChanged || result.Count == 0 && isChanged && !isJSON {
		t.Fatalf("%q became %q, with a count of %d", in, out, result.Count)
	}
	if result.Count > 0 && !redact.ContainsMarker(string(out)) {
		t.Fatalf("%q became %q, which could be written back", in, out)
	}
	return string(out)
}

func FuzzBody(f *testing.F) {
	const own = "own-key-1"
	for _, marked := range slices.Concat(redactedCases, knownFormatCases, unchangedCases) {
		in, _, _ := expandCase(marked)
		f.Add([]byte(in))
		f.Add([]byte(quoteJSON(in + own)))
	}
	f.Add([]byte(`"?access_token=abcd&a` + strings.Repeat("\xaf", 40) + `"`))
	f.Add([]byte("keY=a00a0a00&" + own))
	r := redact.New(redact.Options{Credentials: []string{own}, RedactPaths: []string{"a.b", "*.c"}})
	f.Fuzz(func(t *testing.T, in []byte) {
		if out := checkInvariants(t, r, in); strings.Contains(out, own) {
			t.Fatalf("%q became %q", in, out)
		}
	})
}

const record = `{"id":"tkt_01HZX3","subject":"Printer on floor 3 is offline","status":"open","priority":2,"created_at":"2026-03-01T09:30:00Z",` +
	`"requester":{"id":90071992547,"email":"desk@example.test"},"tags":["hardware","office"],"url":"https://desk.example.test/tickets/1?view=full","closed":false}`

// hostile holds texts that, when repeated, start a rule again and again.
var hostile = []string{
	`{"a":`, `["`, `\`, "%25", "eyJ-", "a://b:", "<token ", "<token>", "token=", "token: a ", "name=a/", "cursor=", "Basic ", "-----BEGIN ", `{"value":`, "{ ",
	"--token ", " -a", `"--token" "`, "('a", `["token",`, "a,b\n", "id,token\n", "token,", "id,token\n\nx\",\"\n", "\n", "\t",
	`\"password: a `, "=/token", "@@ -1 +1 @@\n", `{"kty":1,"name":"token","value":`,
}

func BenchmarkBody(b *testing.B) {
	r := redact.New(redact.Options{Credentials: []string{generateToken(40)}, RedactPaths: []string{"requester.phone"}})
	run := func(name, text string) {
		b.Run(name, func(b *testing.B) {
			data := []byte(text)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				r.RedactBody(data)
			}
		})
	}
	fill := func(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)) }
	run("small", record)
	run("json", "["+fill(record+",")+`{"password":"x"}]`)
	escaped := strings.Replace(record, `"status"`, `"body":"It shows \"error 49\".\nA restart did not help.","status"`, 1) + ","
	run("echoes", "["+fill(strings.Repeat(escaped, 49)+`{"password":"x","debug":"sent `+generateToken(40)+`"},`)+"{}]")
	source, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src/net/http/server.go"))
	if err != nil {
		b.Fatal(err)
	}
	run("source", string(source))
	run("source in JSON", quoteJSON(string(source)))
	run("source in base64", quoteJSON(wrapLines(encodeBase64(string(source)), 60, "\n")))
	run("csv", "id,user,password,note\n"+fill("1042,desk@example.test,x,The printer on floor 3 is offline\n"))
	run("text", fill("2026-03-01 09:30:00 INFO served the request path=/tickets/1 status=200 in 12 ms\n"))
	for i, unit := range hostile {
		run(fmt.Sprint("hostile", i), fill(unit))
	}
}

func TestRandomIDsAreNotTakenForNames(t *testing.T) {
	random, r := rand.New(rand.NewPCG(3, 4)), redact.New(redact.Options{})
	for _, alphabet := range []string{"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", alphanumeric, "0123456789abcdef"} {
		for _, layout := range []string{"%s %s ", "%s: %s\n", "%s,%s\n", `{"%s":"%s"}`} {
			var text strings.Builder
			for range 20000 {
				fmt.Fprintf(&text, layout, generateText(random, alphabet, 26), generateText(random, alphabet, 26))
			}
			if result := r.RedactBody([]byte(text.String())); result.Count > 0 {
				t.Errorf("%d of the ids in %q were redacted", result.Count, layout)
			}
		}
	}
}

// TestSplicedCasesKeepTheInvariants joins pieces of the cases, which reaches more rules than random bytes do.
func TestSplicedCasesKeepTheInvariants(t *testing.T) {
	random, cases := rand.New(rand.NewPCG(*spliceSeed, 8)), slices.Concat(redactedCases, knownFormatCases, unchangedCases, hostile)
	r := redact.New(redact.Options{Credentials: []string{upstreamCredential}, RedactPaths: []string{"a.b", "*.c"}})
	for range 100_000 {
		var text string
		for range 1 + random.IntN(4) {
			piece, _, _ := expandCase(cases[random.IntN(len(cases))])
			start := random.IntN(len(piece)+1) * random.IntN(2)
			text += piece[start : len(piece)-random.IntN(len(piece)-start+1)*random.IntN(2)]
		}
		if out := checkInvariants(t, r, []byte(text)); strings.Contains(out, upstreamCredential) {
			t.Fatalf("%q became %q", text, out)
		}
	}
}

var spliceSeed = flag.Uint64("seed", 1, "the seed of the spliced cases")
