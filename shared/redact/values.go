package redact

import (
	"bytes"
	"strings"
)

// grade is the evidence that a value itself gives. Each is stronger than the one before.
type grade uint8

const (
	notLiteral      grade = iota // a reference, a placeholder, a type, a version, a count, a path or a sentence
	identifierGrade              // may be a variable: userPassword, config.value
	wordGrade                    // a word, a passphrase or a PIN: swordfish
	mixedGrade                   // has digits or symbols: hunter2
	generatedGrade               // looks random
)

// The syntax that ties a value to a passwordName is given as the grade that the value needs there.
const (
	dataSyntax     = identifierGrade // cannot hold a variable: a JSON member, a quoted literal, an environment line, a cell
	lineSyntax     = wordGrade       // a whole line, which may be configuration or code
	inlineSyntax   = mixedGrade      // an assignment in code or prose, or the next item of a list
	adjacentSyntax = generatedGrade  // the value merely follows the name
)

// isSecret applies the second and third kinds of evidence to a value under a name of that kind.
func isSecret(name []byte, kind nameKind, required grade, value []byte) bool {
	schemeLength := getSchemeLength(value)
	switch value = value[schemeLength:]; {
	case kind < keyName || len(value) == 0 || bytes.Contains(value, []byte(Marker[:len(Marker)-1])): // a token may end before the bracket
		return false
	case kind >= declaredSecret:
		return !reference().Match(truncate(value, maxNameLength))
	case kind <= tokenName, kind == credentialName && bytes.Contains(getLetters(name), []byte("cookie")) && bytes.IndexByte(value, '=') < 0:
		required = generatedGrade
	case kind == credentialName && schemeLength == 0:
		required = max(required, mixedGrade)
	}
	if required >= mixedGrade && !looksGenerated(value) && (required == generatedGrade || isAllClass(value, letter|dash|dot)) ||
		kind == keyName && isObjectKey(name, value) {
		return false
	}
	// A word that repeats its name is a constant or a label: HeaderAPIKey = "api-key".
	actual, letters := gradeValue(value), getLetters(value)
	return actual >= required && (actual > wordGrade || len(letters) < 3 || !bytes.Contains(getLetters(name), letters))
}

// redactValue replaces the value at a span of b if it is a secret, and reports whether it is. Base64 text stays base64.
func (s *scanner) redactValue(b []byte, at span, name []byte, kind nameKind, required grade) bool {
	value, replacement := at.slice(b), Marker
	if !isSecret(name, kind, required, value) {
		return false
	}
	if kind == declaredBase64Secret || len(value) >= 12 && isBase64Text(value) {
		replacement = base64Marker
	}
	s.replaceSpan(b, at, replacement)
	return true
}

// objectID matches a UUID, a short hex id, a path and a file name.
var objectID = compileLazily(`^(?:[[:xdigit:]]{8}(?:-[[:xdigit:]]+){4}|[[:xdigit:]]{1,31}|[a-z-]{3,}/.*|.*\.\w{2,4})$`)

// isObjectKey reports whether value is an id as is common under a keyName: a short one, encoded text, or under "key" alone an objectID.
func isObjectKey(name, value []byte) bool {
	decoded, isText := decodeBase64Text(nil, value)
	return len(value) < 16 || isText && gradeValue(bytes.TrimSpace(decoded)) < generatedGrade || len(name) == len("key") && objectID().Match(value)
}

// getSchemeLength returns the length of the scheme and space that start the value of an Authorization header, or 0.
func getSchemeLength(value []byte) int {
	if end := skipClass(value, 0, letter); hasText(value, end, " ") && authorizationSchemes.hasWord(value[:end]) {
		return end + 1
	}
	return 0
}

var (
	authorizationSchemes = newWordSet(`bearer basic token apikey key bot ssws negotiate`)
	// commonWords are keywords, types, states, function words and labels. None is a secret, and each marks a phrase as a sentence.
	commonWords = newWordSet(`true false null none nil undefined yes no on off string str text bytes any object number boolean bool int
		required optional missing invalid expired incorrect denied enabled disabled empty unknown redacted deprecated updated changed
		the this that and for from with not too was are has have must should can cannot will your you when flag option options argument
		password pass passwd pwd token value passwort kennwort contraseña senha wachtwoord hasło lösenord пароль 密码 パスワード 비밀번호`)
	// numberedWords are technical terms that have digits after them.
	numberedWords = newWordSet(`v md sha base utf int uint float oauth address line`)
	// reference matches a template, a pattern, an escape, a resource's name, a hex constant or address, an alphabet, and the path of a file.
	reference = compileLazily(`^(?:\$[{(]|\{\{|#\{|<%|&#?\w+;|/[\^\[]|\\[Uux]|[au]rn:|0x(?:[[:xdigit:]]{1,16}[UL]*|[[:xdigit:]]{40})$|ABCDEFGHIJKLMNOP|[\w.~-]*/.*\.[a-z]{2,4}$)`)
	// nonLiteral matches the other values that are no literal, unless they look generated.
	nonLiteral = compileLazily(`^(?:` + strings.Join([]string{
		`[\w ./:=-]*(?:\$\{|\{\{|[:/=]\$).*|[<{\[(].*[>}\])]|[<\[][\w.-]+|\$\D*|\$[A-Z\d_]+|%(?:[sdvq]\b|\(|env\().*|%\w+%|[A-Z]+(?:_[A-Z]+)+`, // a variable
		`[xX*._-]{3,}|\W{1,5}|[\w-]*\.\.\.|(?i:(?:your|example)[_-]\D*|\D*[_-](?:here|xxx+))`,                                                  // a placeholder
		`(?:[.~]+/|/[a-z]+\b|/\w+/|@[\w-]+/|\w:\\|\w+://).*|[A-Za-z_.@-]*\.(?:pem|key|crt|txt|json|ya?ml|env|com|org|net)`,                     // a path or a URL
		`[\^~<>=v+-]*(?:\d{1,4}(?:\.[\dx]+)+(?:[-+].*)?|\d{4}-\d\d-\d\d.*|\d{1,3}(?:px|m?s|[mhd%])?)`,                                          // a version, a date or a count
	}, "|") + `)$`)
)

func gradeValue(value []byte) grade {
	head := truncate(value, maxValueLength/8)
	switch {
	case len(value) == 0, commonWords.hasWord(value), !isAllClass(value, lower|dash) && reference().Match(head):
		return notLiteral
	case containsClass(value, space):
		return gradePhrase(value)
	case looksGenerated(value):
		return generatedGrade
	case (!isAllClass(value, alnum) || hasOneOf(value, 0, "xXv0123456789")) && nonLiteral().Match(head):
		return notLiteral
	}
	// A number is evidence unless it is a word of its own, ends a word of an identifier, or belongs to a technical term.
	numberEnd := bytes.LastIndexAny(value, "0123456789") + 1
	numberStart := skipBack(value, numberEnd, digit)
	isNumbered := numberEnd > 0 && !isClass(value, numberEnd, upper|dash|dot) && !hasText(value, numberStart-1, "-") &&
		!numberedWords.hasWord(value[skipBack(value, numberStart, letter):numberStart])
	rareCount, pairCount := countPairs(value)
	switch _, wordStarts := splitName(nil, nil, value); {
	case len(value) >= 6 && (isNumbered || bytes.ContainsAny(value[1:], "!@#$%^&+?~")):
		return mixedGrade
	case len(value) < 4, len(wordStarts) > 1 && isAllClass(value, letter|dash|dot) && bytes.IndexByte(value, '-') < 0 && rareCount*3 < pairCount:
		return identifierGrade
	}
	return wordGrade
}

// gradePhrase tells a sentence from a passphrase, which is all lower-case words or has a digit, and from a header with a generated part.
func gradePhrase(phrase []byte) grade {
	best, isSentence, isPassphrase := notLiteral, false, true
	for part := range bytes.FieldsSeq(truncate(phrase, maxValueLength)) {
		isSentence = isSentence || commonWords.hasWord(bytes.Trim(part, ".,:"))
		if isPassphrase = isPassphrase && len(part) >= 3 && isAllClass(part, lower); containsClass(part, digit) && containsClass(part, letter) {
			best = max(best, gradeValue(part))
		}
	}
	switch {
	case isSentence && best < generatedGrade:
		return notLiteral
	case isPassphrase:
		return wordGrade
	}
	return min(best, mixedGrade)
}

// commonFollowers has, for each letter, a bit for each letter that commonly follows it in English and in identifiers.
var commonFollowers = func() (table [32]uint32) {
	for entry := range strings.FieldsSeq(`abcdfgiklmnprstuvy baeilorsu cacehiklorstuy dadeilorsu eabcdefgilmnpqrstvwxy faefilortuy
		gaeghinorsu haeiortu iabcdefglmnoprstvxz jeosu keis ladeilostuy mabeimopsu nacdefgiklnostuv obcdfgiklmnoprstuvw paehiloprstu qu
		racdefgiklmnorstuvy sacehikloprstuwy tacehiloprstuy uabcdefgilmnprst vaeio waehinors xceiptx yimnops ze`) {
		for _, c := range entry[1:] {
			table[entry[0]&31] |= 1 << (c & 31)
		}
	}
	return table
}()

// countPairs counts the pairs of adjacent letters and digits in value, and those among them that are rare in identifiers.
// It leaves out two digits, and the boundary of two words in camelCase.
func countPairs(value []byte) (rareCount, pairCount int) {
	for i := 1; i < min(len(value), maxValueLength/8); i++ {
		a, b := classes[value[i-1]], classes[value[i]]
		changesCase := a&lower != 0 && b&upper != 0
		if a&alnum == 0 || b&alnum == 0 || a&b&digit != 0 || changesCase && isClass(value, i+1, lower) && isClass(value, i-2, letter) {
			continue
		}
		if pairCount++; changesCase || (a|b)&digit != 0 || commonFollowers[value[i-1]&31]&(1<<(value[i]&31)) == 0 {
			rareCount++
		}
	}
	return rareCount, pairCount
}

// looksGenerated reports whether value is random characters. About two pairs in three are rare in those, and one in ten in identifiers.
func looksGenerated(value []byte) bool {
	if len(value) < 12 {
		return false
	}
	rareCount, pairCount := countPairs(value)
	return (rareCount >= 5 || len(value) >= 32 && rareCount >= 2 || len(value) >= 20 && isAllClass(value, digit)) && rareCount*5 >= pairCount*2
}

// isWords reports whether value is certainly not random.
func isWords(value []byte) bool {
	rareCount, pairCount := countPairs(value)
	return rareCount*8 < pairCount
}
