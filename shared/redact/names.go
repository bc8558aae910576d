package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// nameKind is what a name says of its value. From keyName on, each kind is stronger evidence than the one before.
type nameKind uint8

const (
	ordinaryName         nameKind = iota
	pagingName                    // holds a cursor, which looks generated and may be a JWT
	keyName                       // is most often the key of a map, an index or a stored object
	tokenName                     // is like a secret's, and has other meanings too
	credentialName                // nearly always means a secret, but may hold a plain word
	passwordName                  // can only mean a secret
	declaredSecret                // is in the stringData of a Kubernetes Secret
	declaredBase64Secret          // is in its data
)

// maxNameLength is the length of the longest name that is classified.
const maxNameLength = 96

// nameEndings are matched against the letters of a name, in lower case, up to the end of each word.
// The longest match wins, and then the strongest. ^ ties an ending to the start of the name, and _ to the start of a word.
var nameEndings = [...]string{
	ordinaryName: `publictoken boardingpass checksumsecret checksumsecrets publickey pubkey publishablekey sitekey hostkey idempotencykey
		dedupkey cachekey partitionkey sortkey rowkey foreignkey objectkey externalkey websocketkey`,
	pagingName: `pagetoken nexttoken continuationtoken continuetoken synctoken cursortoken paginationtoken pagingtoken prevtoken previoustoken
		starttoken startingtoken resumetoken resumptiontoken deltatoken skiptoken scrolltoken forwardtoken backwardtoken aftertoken beforetoken
		offsettoken markertoken changetoken idempotencytoken clientrequesttoken cursor continuation ^continue _marker ^next ^prev ^previous
		^after ^before ^page ^offset nextpage nexturl nexturi nextlink deltalink pageurl pageuri scrollid nextkey startkey pagekey
		evaluatedkey paginationkey nextstreamtoken`,
	keyName:   `_key`,
	tokenName: `token _auth authorization _jwt _bearer _pat ^sig amzsignature googsignature clientassertion codeverifier connectionstring`,
	credentialName: `_pass credential credentials _creds passwords secrets accesstokens refreshtokens authtokens apitokens apikeys privatekeys
		recoverycodes backupcodes sessiontoken privatetoken accesskey signingkey encryptionkey masterkey sessionkey authkey appkey applicationkey
		subscriptionkey clientkey hmackey sharedkey basicauth xauth _cookie _cookies ^identified ^authorization proxyauthorization`,
	passwordName: `password passwd passphrase passcode _pwd dbpass userpass adminpass rootpass smtppass mailpass sqlpass redispass requirepass
		storepass secret accesstoken refreshtoken authtoken apitoken apikey privatekey privkey secretkey secretaccesskey accountkey`,
}

var (
	// qualifierWords at the end of a name leave its meaning as it is.
	qualifierWords = newWordSet(`value string str confirm confirmation plain plaintext text pem data binary base old new current`)
	// descriptorWords at the end of a name say that the value describes a secret, and is none.
	descriptorWords = newWordSet(`id ids uid uuid guid sid arn ref name names type kind at date time path file dir url uri link
		version hash sha digest checksum integrity fingerprint thumbprint etag address prefix suffix hint pattern format description
		title label example examples scope scopes audience issuer namespace provider method algorithm alg accessor expires expiration created updated`)
	// predicateWords at the start of a name make it a switch, an action or a message.
	predicateWords = newWordSet(`no has is use skip ask prompt with without show hide print include enable disable allow generate
		require forgot reset change enter invalid wrong bad existing missing err error`)
)

type nameEnding struct {
	text   string
	anchor byte
	kind   nameKind
}

// endingsByLetters indexes nameEndings by their last two letters.
var endingsByLetters = func() (table [32][32][]nameEnding) {
	for kind, endings := range nameEndings {
		for entry := range strings.FieldsSeq(endings) {
			text := strings.TrimLeft(entry, "^_")
			bucket := &table[text[len(text)-2]&31][text[len(text)-1]&31]
			*bucket = append(*bucket, nameEnding{text, entry[0], nameKind(kind)})
			slices.SortStableFunc(*bucket, func(a, b nameEnding) int { return cmp.Or(len(b.text)-len(a.text), int(b.kind)-int(a.kind)) })
		}
	}
	return table
}()

// splitName appends the letters of name in lower case, and the index among them at which each word starts, in any case style.
func splitName(letters, wordStarts, name []byte) (_, _ []byte) {
	for i, c := range truncate(name, maxNameLength) {
		if classes[c]&letter != 0 {
			if !isClass(name, i-1, letter) || classes[c]&upper != 0 && (isClass(name, i-1, lower) || isClass(name, i+1, lower)) {
				wordStarts = append(wordStarts, byte(len(letters)))
			}
			letters = append(letters, c|0x20)
		}
	}
	return letters, wordStarts
}

func getLetters(name []byte) []byte {
	letters, _ := splitName(make([]byte, 0, maxNameLength), make([]byte, 0, maxNameLength), name)
	return letters
}

// classifyName returns the kind of a name by its last words. A secret's name with more words after it, as in API_KEY_STAGING, is a tokenName.
func classifyName(name []byte) nameKind {
	letters, wordStarts := splitName(make([]byte, 0, maxNameLength), make([]byte, 0, maxNameLength), name)
	for limit := passwordName; len(letters) >= 3 && len(name) <= maxNameLength; {
		for _, e := range endingsByLetters[letters[len(letters)-2]&31][letters[len(letters)-1]&31] {
			switch start := len(letters) - len(e.text); {
			case !hasText(letters, start, e.text), e.anchor == '^' && start > 0, e.anchor == '_' && !slices.Contains(wordStarts, byte(start)):
				continue
			case e.kind <= keyName && limit < passwordName, len(e.text) <= 4 && looksGenerated(name) && bytes.Count(name, []byte("_")) < 2: // an id may end so by chance
				return ordinaryName
			case len(wordStarts) > 1 && predicateWords[string(letters[:wordStarts[1]])], bytes.ContainsAny(name, " /"): // or a title, or a path
				limit = min(limit, credentialName)
			}
			return min(e.kind, limit)
		}
		lastStart := wordStarts[len(wordStarts)-1]
		if word := letters[lastStart:]; lastStart == 0 || descriptorWords[string(word)] {
			break
		} else if !qualifierWords[string(word)] {
			limit = tokenName
		}
		letters, wordStarts = letters[:lastStart], wordStarts[:len(wordStarts)-1]
	}
	return ordinaryName
}

// classifyLabel returns the kind of a value that may be the name of another.
func classifyLabel(text []byte) nameKind {
	if len(text) > maxNameLength || !containsNameTrigger(text) || !isAllClass(text, nameChar|slash|blank) || bytes.Count(text, []byte(" ")) > 2 {
		return ordinaryName
	}
	return classifyName(text)
}

// inheritKind returns the kind of a member of an object whose kind, outer, is stronger than keyName. The member's own name is of kind own.
func inheritKind(outer, own nameKind, name []byte, isObject bool) nameKind {
	switch letters, wordStarts := splitName(nil, []byte{0}, name); {
	case outer >= declaredSecret, qualifierWords[string(letters)]:
		return max(own, outer)
	case own == pagingName, descriptorWords[string(letters[wordStarts[len(wordStarts)-1]:])]:
		return own
	case isObject:
		return max(own, tokenName)
	}
	return max(own, min(outer, credentialName))
}
