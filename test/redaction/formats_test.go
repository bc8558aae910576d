package redaction_test

import (
	"debug/buildinfo"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/shared/redact"
)

// rulesWithoutPrefix are the rules of gitleaks that need no name before the value, and yet have no distinctive prefix.
var rulesWithoutPrefix = strings.Fields(`curl-auth-header curl-auth-user facebook-access-token freemius-secret-key jwt jwt-base64
	kubernetes-secret-yaml maxmind-license-key nuget-config-password private-key`)

// branchesWithoutPrefix matches the samples of other rules that come from such an alternative.
var branchesWithoutPrefix = regexp.MustCompile(`^(?:[[:xdigit:]]{40}|s\.\w{24}|(?:EAAA|sq0atp-)[\w-]{22,59}|xox[ar]-(?:\d-)?\w{8,9})$`)

func readGitleaksRules(t *testing.T) string {
	t.Helper()
	info, err := buildinfo.ReadFile(requirePath(t, gitleaksPattern))
	if err != nil {
		t.Fatal(err)
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(runGo(t, "-C", t.TempDir(), "mod", "download", "-json", info.Main.Path+"@"+info.Main.Version)), &module); err != nil {
		t.Fatal(err)
	}
	rules, err := os.ReadFile(filepath.Join(module.Dir, "config", "gitleaks.toml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(rules)
}

// generateMatch returns random printable ASCII that re matches. Literals keep the case in which a provider issues them.
func generateMatch(random *rand.Rand, re *syntax.Regexp) (text string) {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		var chars []rune
		for bounds := range slices.Chunk(re.Rune, 2) {
			for c := max(bounds[0], ' '); c <= min(bounds[1], '~'); c++ {
				if c != '.' && c != '=' { // an issued token has these only between its parts, or as padding
					chars = append(chars, c)
				}
			}
		}
		return string(chars[random.IntN(len(chars))])
	case syntax.OpAnyCharNotNL:
		return "."
	case syntax.OpAlternate:
		return generateMatch(random, re.Sub[random.IntN(len(re.Sub))])
	case syntax.OpPlus, syntax.OpStar:
		re = &syntax.Regexp{Sub: re.Sub, Min: 12, Max: 12}
	case syntax.OpRepeat:
	default:
		re = &syntax.Regexp{Sub: re.Sub, Min: 1, Max: 1}
	}
	for range re.Min + random.IntN(max(re.Max-re.Min, 0)+1) {
		for _, sub := range re.Sub {
			text += generateMatch(random, sub)
		}
	}
	return text
}

// TestEveryPrefixOfGitleaksIsKnown generates tokens from the oracle's own rules.
func TestEveryPrefixOfGitleaksIsKnown(t *testing.T) {
	random, redactor := rand.New(rand.NewPCG(5, 6)), redact.New(redact.Options{KnownFormatsOnly: true})
	ruleCount := 0
	for _, rule := range regexp.MustCompile(`(?m)^id = "(.*)"\ndescription = .*\nregex = '''(.*)'''`).FindAllStringSubmatch(readGitleaksRules(t), -1) {
		id, pattern := rule[1], strings.TrimSuffix(rule[2], `(?:[\x60'"\s;]|\\[nr]|$)`)
		if strings.Contains(pattern, `[\w.-]{0,50}?`) || slices.Contains(rulesWithoutPrefix, id) {
			continue
		}
		re, err := syntax.Parse(strings.TrimPrefix(pattern, "(?i)"), syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		if group := slices.IndexFunc(re.Sub, func(sub *syntax.Regexp) bool { return sub.Op == syntax.OpCapture }); group >= 0 && len(re.Sub) <= 3 {
			re = re.Sub[group]
		}
		ruleCount++
		for range 200 {
			token := generateMatch(random, re)
			if got := redactor.RedactText("see " + token + " now"); !branchesWithoutPrefix.MatchString(token) && (!strings.Contains(got, redact.Marker) || containsPart([]byte(got), token[len(token)/2:]) && !strings.Contains(token, "://")) {
				t.Errorf("%s: %q became %q", id, token, got)
				break
			}
		}
	}
	if ruleCount < 100 {
		t.Errorf("expected at least 100 rules with a prefix, got %d", ruleCount)
	}
}
