package redact

import (
	"bytes"
	"slices"
	"strings"
)

// format is a published token format: a prefix, then minLength to maxLength characters of alphabet. A maxLength of 0 is no limit.
type format struct {
	prefix               string
	alphabet             class
	minLength, maxLength int
	startsWord           bool // set if the prefix also ends ordinary words, or occurs by chance in base64
}

// formatGroups has the prefixes of one shape in one row, under the names of their providers.
var formatGroups = []format{
	// Remit; Flutterwave; Slack
	{"rmt_ rmo_ rms_ rmc_ rmx_ rmr_", urlChar, 40, 0, false},
	{"FLWSECK- FLWSECK_TEST- FLWPUBK_TEST- xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxe- xapp- xoxe.xoxb- xoxe.xoxp-", urlChar, 10, 0, false},
	// GitHub, npm, Prefect, ReadMe, Hugging Face, Linear, Notion, Sentry, RubyGems, Shopify, Shippo
	{"ghp_ gho_ ghu_ ghs_ ghr_ npm_ pnu_ rdme_ api_org_ lin_api_ ntn_ sntryu_ rubygems_ shpat_ shpca_ shppa_ shpss_ shippo_live_ shippo_test_", alnum, 30, 0, false},
	// DigitalOcean, Clojars, 42, Perplexity, Doppler, age, Sonar
	{"dop_v1_ doo_v1_ dor_v1_ CLOJARS_ s-s4t2ud- s-s4t2af- pplx- dp.pt. dp.st. AGE-SECRET-KEY-1 squ_ sqp_ sqa_", alnum, 30, 0, false},
	// GitLab, PlanetScale
	{"glpat- gldt- glrt- glptt- gloas- glcbt- glffct- glft- glimt- glagent- glsoat- GR1348941 _gitlab_session= pscale_tkn_ pscale_oauth_ pscale_pw_", nameChar | equals, 20, 0, false},
	// Stripe, SettleMint
	{"sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_ sm_aat_ sm_pat_ sm_sat_", alnum, 10, 0, true},
	// GitHub, OpenAI, Anthropic, OpenRouter, Google, PyPI, Vault, Square, New Relic
	{"github_pat_ sk-proj- sk-svcacct- sk-admin- sk-ant- sk-or- GOCSPX- ya29. pypi-AgE hvs. hvb. sq0atp- sq0csp- NRAK- NRII- NRJS-", nameChar, 19, 0, true},
	// Google, Grafana, Sourcegraph, Fly.io, Brevo, Postman, Heroku, OpenShift, Scalingo, Plaid
	{"AIza glsa_ sgp_ fo1_ xkeysib- PMAK- HRKU- sha256~ tk-us- access-sandbox- access-development- access-production-", urlChar, 35, 0, true},
	// Duffel, Frame.io, Defined Networking, Typeform, Atlassian, SendGrid, Dynatrace, Mapbox; Dropbox, Yandex
	{"duffel_live_ duffel_test_ fio-u- dnkey- tfp_ ATATT3 SG. dt0c01. sk.eyJ", nameChar | equals, 43, 0, true},
	{"sl. t1.", nameChar | equals, 88, 0, true},
	// Grafana, 1Password, Sentry, Fly.io, Amazon Bedrock, and the webhooks of Slack, Discord and Teams
	{"glc_ eyJrIjoi ops_eyJ sntrys_ fm1a_ fm1r_ fm2_ bedrock-api-key- hooks.slack.com/ discord.com/api/webhooks/ /IncomingWebhook/", base64Char | equals, 28, 0, false},
	{".atlasv1. .acc_ .acc-", wordChar, 41, 0, false},        // Terraform, Authress: what precedes these is an id
	{"Q~", nameChar | tilde, 31, 34, false},                  // Microsoft Entra
	{"hf_ sk-", alnum, 30, 0, true},                          // Hugging Face, OpenAI
	{"AKIA ASIA ABIA ACCA A3T", upper | digit, 16, 17, true}, // AWS
	{"ABSK", alnum | slash | equals, 109, 271, true},         // Amazon Bedrock
	{"AQVN", urlChar, 35, 38, true},                          // Yandex
	{"LTAI", alnum, 20, 20, true},                            // Alibaba
	{"AKCp cmVmd EZAK EZTK", alnum, 54, 69, true},            // Artifactory, EasyPost
	{"4b1d", alnum, 38, 38, true},                            // ClickHouse
	{"EAAM EAAC", alnum, 100, 0, true},                       // Facebook
	{"EAAA", urlChar, 60, 60, true},                          // Square
	{"SK dapi", hexDigit, 32, 32, true},                      // Twilio, Databricks
	{"p8e- ico- pul-", alnum, 32, 40, true},                  // Adobe, Infracost, Pulumi
	{"API-", upper | digit, 26, 26, true},                    // Octopus
	{"A3-", upper | digit | dash, 36, 37, true},              // 1Password
	{"v1.0-", hexDigit | dash, 171, 171, true},               // Cloudflare
	{"pat. sat.", nameChar, 68, 68, true},                    // Harness
	{"pat", alnum | dot, 79, 79, true},                       // Airtable
	{jwtPrefix, nameChar, 17, 0, true},
}

const jwtPrefix = "eyJ"

// formats has one entry for each prefix, in descending order so that the longer of two comes first. formatIndexes
// gives, for the first two bytes of a prefix, the index of the first such entry plus one.
var formats, formatIndexes = func() (all []format, indexes *[128][128]uint8) {
	for _, group := range formatGroups {
		for prefix := range strings.FieldsSeq(group.prefix) {
			all = append(all, format{prefix, group.alphabet, group.minLength, group.maxLength, group.startsWord})
		}
	}
	slices.SortFunc(all, func(a, b format) int { return strings.Compare(b.prefix, a.prefix) })
	indexes = new([128][128]uint8)
	for i, f := range slices.Backward(all) {
		indexes[f.prefix[0]][f.prefix[1]] = uint8(i + 1)
	}
	return all, indexes
}()

// scanFormat redacts the token whose prefix is at start, and returns its end, or 0 if there is none.
func (t *textScanner) scanFormat(start int) int {
	b := t.b
	for i := int(formatIndexes[b[start]][b[start+1]]) - 1; i < len(formats) && formats[i].prefix[0] == b[start] && formats[i].prefix[1] == b[start+1]; i++ {
		f := &formats[i]
		if f.startsWord && isClass(b, start-1, alnum) || !hasText(b, start, f.prefix) {
			continue
		}
		// In the middle of long base64, any prefix occurs by chance.
		if before := b[max(0, start-256):start]; len(before) == 256 && !containsClass(before[256-minWordLength:], newline) && isAllClass(before, base64Char|newline) {
			return 0
		}
		bodyStart := start + len(f.prefix)
		body := bytes.TrimRight(b[bodyStart:skipClass(truncate(b, start+maxValueLength), bodyStart, f.alphabet)], ".")
		end := bodyStart + len(body)
		if len(body) < f.minLength || f.maxLength > 0 && (len(body) > f.maxLength || isClass(b, end, alnum)) || isWords(body) ||
			f.prefix == jwtPrefix && !bytes.Contains(body, []byte(".ey")) && bytes.Count(body, []byte(".")) < 2 {
			continue
		}
		if end = skipBack(b, skipClass(b, end, f.alphabet), dot); f.prefix != jwtPrefix || t.getScopeAt(start).kind != pagingName {
			t.replaceSpan(b, span{start, end}, Marker)
		}
		return end
	}
	return 0
}

// userinfo matches a URL's authority up to its password, which may hold a / or an @ that was not escaped. It matches no host and port.
var userinfo = compileLazily(`^[\w.%+@$~-]*:([^\s"/?#,]+|\d*[^\s\d"'/?#,@][^\s"@]*(?:@[^\s"/?#,@]*)*)@[\w\[]`)

// scanURLPassword redacts the password, or a token in place of the user, in the URL authority that starts at start.
func (t *textScanner) scanURLPassword(start int) {
	authority := truncate(t.b[start:], maxValueLength/8)
	if at := bytes.IndexByte(authority, '@'); at < 0 || containsClass(authority[:at], space) {
		return
	}
	authority, _, _ = bytes.Cut(authority, []byte("://"))
	if user := (span{start, skipClass(t.b, start, alnum)}); user.end-start >= 20 && (hasOneOf(t.b, user.end, "@") || hasText(t.b, user.end, ":@") || hasText(t.b, user.end, ":x-oauth-basic@")) {
		t.redactValue(t.b, user, nil, tokenName, dataSyntax)
	} else if m := userinfo().FindSubmatchIndex(authority); m != nil {
		t.redactValue(t.b, span{start + m[2], start + m[3]}, nil, passwordName, dataSyntax)
	}
}

// maxKeyLineGap is the most bytes between two lines of a PEM key. It allows for headers, quotes and a log's prefix.
const maxKeyLineGap = 160

// scanPrivateKey redacts the key that follows a PEM header at start. A complete key is replaced whole.
// Of a part of one, and in a diff, each line of key material is replaced, so that no line is lost.
func (t *textScanner) scanPrivateKey(start int) {
	b, first := t.b, len(t.edits)
	end := skipClass(b, start+len("-----"), upper|digit|blank)
	if !hasText(b, start, "-----") || !bytes.Contains(b[start:end], []byte("PRIVATE KEY")) {
		return
	}
	// The lines before a footer are redacted without a header too. The last may be short.
	for i := skipBack(b, start, space); hasText(b, start, "-----END"); i = skipBack(b, i, space) {
		line := span{skipBack(b, i, alnum|slash|equals), i}
		if i = line.start; !isKeyLine(line.slice(b)) && (len(t.edits) > first || !isKeyLine(b[skipBack(b, skipBack(b, i, space), alnum|slash):i]) || line.start == line.end) {
			return
		}
		t.replaceSpan(b, line, Marker)
	}
	for i := end; i < len(b) && i-end <= maxKeyLineGap && !hasText(b, i, "-BEGIN"); i++ {
		switch line := (span{i, skipClass(b, i, alnum|slash|equals)}); {
		case hasText(b, i, "--END ") && len(t.edits) > first && !t.isDiff:
			t.replaceSpan(b, span{start, skipClass(b, skipClass(b, i+len("--"), upper|digit|blank), dash)}, Marker)
			return
		case b[i] == '\\':
			i++
		case isKeyLine(line.slice(b)), len(t.edits) > first && i-end <= minWordLength && looksGenerated(line.slice(b)):
			t.replaceSpan(b, line, Marker)
			end, i = line.end, line.end-1
		default:
			i = max(i, line.end-1)
		}
	}
	t.hasOpenKey = true
}

func isKeyLine(line []byte) bool {
	return skipClass(line, 0, alnum|slash|equals) >= minWrapWidth && !isWords(line) && containsClass(line, upper)
}
