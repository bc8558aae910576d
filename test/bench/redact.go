package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/remit-gateway/remit/shared/redact"
)

const plantedSecret = "upstream-credential-0123456789"

// result is a JSON list of tickets. Every fiftieth has a password, and repeats the upstream's credential.
func result(size int) []byte {
	data := []byte("[")
	for i := 0; len(data) < size; i++ {
		data = fmt.Appendf(data, `{"id":%d,"title":"The printer on floor %d is out of toner","status":"open","created_at":"2026-03-01T09:30:00Z",`+
			`"url":"https://desk.example/tickets/%[1]d?view=full","tags":["hardware","office"],"body":"It shows \"error 49\".\nA restart did not help.",`+
			`"requester":{"email":"user%[1]d@example.com","active":true}`, i, i%9)
		if i%50 == 0 {
			data = fmt.Appendf(data, `,"password":"planted-password","debug":"sent %s"`, plantedSecret)
		}
		data = append(data, "},"...)
	}
	return append(data[:len(data)-1], ']')
}

// readSourceText returns the first size bytes of a seeded sample of the Go tree, without tests, and with one secret at the end.
func readSourceText(size int) ([]byte, error) {
	paths, err := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", "*", "*", "*.go"))
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	var text, file []byte
	for i := 0; err == nil && i < len(paths) && len(text) < size; i++ {
		if !strings.HasSuffix(paths[i], "_test.go") {
			file, err = os.ReadFile(paths[i])
			text = append(text, file...)
		}
	}
	if len(text) < size {
		return nil, errors.Join(errors.New("the Go tree has too few source files"), err)
	}
	return fmt.Appendf(text[:size], "\n// %s\nvar password = \"planted-password\"\n", plantedSecret), nil
}

// measureRedaction runs on one core, which the garbage collector shares.
func measureRedaction(context.Context) (rows []row, _ error) {
	const target = 200 // MB/s
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // as on Lambda
	redactor := redact.New(redact.Options{Credentials: []string{plantedSecret}})
	for _, input := range []struct {
		name string
		read func(size int) ([]byte, error)
	}{{"JSON", func(size int) ([]byte, error) { return result(size), nil }}, {"Go source", readSourceText}} {
		var speed [2]float64
		for i, size := range []int{1 << 20, 4 << 20} {
			data, err := input.read(size)
			if err != nil {
				return nil, err
			}
			var out []byte
			took, _ := timed(101, func(int) error { out = redactor.RedactBody(data).Data; return nil }) // enough that the median is of a grown heap
			if bytes.Contains(out, []byte(plantedSecret)) || bytes.Contains(out, []byte("planted-password")) || len(out) < len(data)*99/100 {
				return nil, errors.New("the redacted result holds a secret, or lacks other data")
			}
			speed[i] = float64(len(data)) / float64(took.median) * float64(time.Second) / 1e6
		}
		rows = append(rows, row{
			Measure: "Redacting 4 MiB of " + input.name + " on one core", Result: fmt.Sprintf("%.0f MB/s", speed[1]), Baseline: fmt.Sprintf("1 MiB: %.0f MB/s", speed[0]),
			Target: fmt.Sprintf("%d MB/s, linear", target), Met: min(speed[0], speed[1]) >= target && speed[1] >= speed[0]/slack,
		})
	}
	return rows, nil
}
