package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// minNeedleLength is the length below which a needle occurs by chance, and so counts only as a whole word of text.
const minNeedleLength = 6

// needle is one encoding of a credential. A search is fastest from rareIndex, whose byte is rare in text.
type needle struct {
	text      []byte
	rareIndex int
}

func (r *Redactor) addCredential(credential string) {
	// A credential that itself looks escaped is decoded with the text around it, and its last byte may start an escape.
	plain := []string{credential, strings.ReplaceAll(credential, " ", "+"), string(appendUnescaped(nil, []byte(credential), true)), strings.TrimRight(credential, `\%&`)}
	encoded := []string{fmt.Sprintf("%x", credential), fmt.Sprintf("%X", credential)}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for shift := range 3 { // at each alignment, the characters that depend on no neighbouring byte
			text := encoding.EncodeToString([]byte("\x00\x00"[:shift] + credential))
			if core := text[(shift*8+5)/6 : (shift+len(credential))*8/6]; len(core) >= minNeedleLength {
				encoded = append(encoded, core)
			} else if shift == 0 {
				encoded = append(encoded, text)
			}
		}
	}
	plain = append(plain, slices.DeleteFunc(slices.Clone(encoded), func(text string) bool { return len(text) >= minWordLength })...)
	for needles, texts := range map[*[]needle][]string{&r.plainNeedles: plain, &r.encodedNeedles: encoded} {
		for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
			b := []byte(cmp.Or(text, credential))
			*needles = append(*needles, needle{b, skipUntil(b, 0, upper|digit) % len(b)})
		}
	}
	if length := getSchemeLength([]byte(credential)); length > 0 { // it has no trailing space, so something follows
		r.addCredential(credential[length:])
	}
}

func containsNeedle(b []byte, needles []needle) bool {
	return slices.ContainsFunc(needles, func(n needle) bool { return len(n.text) >= minNeedleLength && bytes.Contains(b, n.text) })
}

// scanCredentials replaces each plain needle in b, unless it is made of part of a Marker.
func (s *scanner) scanCredentials(b []byte) {
	for _, n := range s.plainNeedles {
		for start := 0; len(b)-start >= len(n.text); start++ {
			distance := bytes.Index(b[start+n.rareIndex:], n.text[n.rareIndex:])
			if start += distance; distance < 0 {
				break
			}
			end := start + len(n.text)
			around := truncate(b, end+len(Marker)-1)[max(0, start-len(Marker)+1):]
			isInWord := len(n.text) < minNeedleLength && (isClass(b, start-1, alnum) || isClass(b, end, alnum))
			if bytes.HasPrefix(b[start:], n.text) && !isInWord && (!bytes.Contains(around, []byte(Marker)) || bytes.Contains(n.text, []byte(Marker))) {
				s.foundCredential = true
				s.replaceSpan(b, span{start, end}, Marker)
			}
		}
	}
}
