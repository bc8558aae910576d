package upstream

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit-gateway/remit/shared/redact"
)

func newRequestWithCredential(credential string) *Request {
	return &Request{credential: credential, redactor: redact.New(redact.Options{Credentials: []string{credential}})}
}

func TestCompressedDataHoldsNoSecretByChance(t *testing.T) {
	r := newRequestWithCredential("ab1")
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := writer.AddFS(os.DirFS(filepath.Join(build.Default.GOROOT, "src", "net"))); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	if r.containsSecret(archive.Bytes()) {
		t.Error("a zip of the net package was taken to hold a secret")
	}
	// Each of these occurs by chance in a few hundred megabytes of compressed data.
	random, data := rand.NewChaCha8([32]byte{1}), make([]byte, 64)
	for _, fragment := range []string{"pwd=", "pwd: ", `"pwd":"`, "://a:b", "<pwd>", " ab1 ", "-pwd ", "pwd,a\n"} {
		for range 2000 {
			_, _ = random.Read(data)
			if copy(data[20:], "\x93"+fragment); r.containsSecret(append(data[:21+len(fragment)+3:21+len(fragment)+3], 0x93, 0xff)) {
				t.Fatalf("%q was taken to hold a secret", data)
			}
		}
	}
}

func TestSecretThatIsReadableInBinaryDataIsFound(t *testing.T) {
	r := newRequestWithCredential("own-key")
	if !r.containsSecret([]byte("\xffown-key\xff")) {
		t.Error("expected a credential that is shorter than a run of text to be found")
	}
	for _, text := range []string{"own-key", "DB_PASSWORD=hunter2\n", "ghp_" + strings.Repeat("a1B2c3", 6)} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		if err := writer.AddFS(fstest.MapFS{"a.png": {Data: []byte("\x89PNG\xff")}, "b": {Data: []byte(text)}}); err != nil || writer.Close() != nil {
			t.Fatal(err)
		}
		utf16 := "\xe9\x00" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
		if !r.containsSecret(archive.Bytes()) || !r.containsSecret([]byte(utf16)) {
			t.Errorf("expected %.20q to be found in a tar file and in UTF-16", text)
		}
	}
}
