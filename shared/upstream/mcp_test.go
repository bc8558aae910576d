package upstream

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/redact"
)

func FuzzLinesDoNotDependOnHowAStreamArrives(f *testing.F) {
	f.Add("a\r\n\r\nb\r\rc\n\r\nd")
	f.Fuzz(func(t *testing.T, text string) {
		want := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
		if last := len(want) - 1; want[last] == "" {
			want = want[:last]
		}
		for _, stream := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			lines := bufio.NewScanner(stream)
			lines.Buffer(nil, MaxReply)
			lines.Split(splitLines())
			var got []string
			for lines.Scan() {
				got = append(got, lines.Text())
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func FuzzRedactedBlockIsJSONWithoutTheSecret(f *testing.F) {
	const secret = "the-credential"
	f.Add(`{"type":"text","text":"` + secret + "\xff" + `","_meta":{},"` + secret + `":[1]}`)
	f.Add(`{"resource":{"blob":"aGk=","resource":{"data":"` + secret + `"}},"data":7}`)
	r := &Request{redactor: redact.New(redact.Options{Credentials: []string{secret}, RedactPaths: []string{"a"}})}
	r.call.Tool = &policy.Tool{Toolkit: &policy.Toolkit{}}
	f.Fuzz(func(t *testing.T, block string) {
		if !jsontext.Value(block).IsValid(lenient) {
			return
		}
		body, fault := r.redactResult(&ToolResult{Content: []jsontext.Value{jsontext.Value(block)}}, 0)
		if fault == "" && (!jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) || strings.Contains(string(body), secret)) {
			t.Fatalf("got %q", body)
		}
	})
}
