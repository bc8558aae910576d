package redact

// minWordLength is the length of the run of base64 characters that a word needs to be searched for a token or an encoding.
const minWordLength = 16

// scanWord scans the word that contains index i.
func (t *textScanner) scanWord(i int) {
	b, encodedCount := t.b, 0
	word := span{start: t.wordEnd + skipBack(b[t.wordEnd:], i-t.wordEnd, wordChar)}
	for i = word.start + 1; i < len(b) && classes[b[i]]&wordChar != 0; i++ {
		if encodedCount += int(min(classes[b[i]]&(upper|digit), 1)); formatIndexes[b[i-1]&127][b[i]&127] != 0 && i > t.tokenEnd {
			t.tokenEnd = max(t.tokenEnd, t.scanFormat(i-1))
		}
	}
	word.end, t.wordEnd = i, i
	if encodedCount*4 < min(word.end-word.start, 3*minWordLength) { // too few capitals and digits for an encoding
		return
	}
	for i := word.start; word.end-i >= minWordLength; i = skipClass(b, i, alnum) + 1 {
		if i >= max(t.decodedEnd, t.tokenEnd) {
			t.scanBase64(i)
		}
	}
	// Hex, and base64 of binary data or at another alignment, can only be replaced whole.
	for start := max(word.start, t.searchedEnd); word.end-start >= minWordLength && len(t.encodedNeedles) > 0; start = t.searchedEnd {
		k := readBlock(b, start, false)
		if t.searchedEnd = k.end + 1; containsNeedle(k.joined, t.encodedNeedles) {
			t.replaceSpan(b, k.span, Marker)
			t.foundCredential = true
		}
	}
}
