// Package redaction_test measures redaction on files that this project did not write, with gitleaks as an oracle.
package redaction_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/remit-gateway/remit/shared/upstream"
)

var (
	sampleSize = flag.Int("sample", 1500, "how many files of each group to read; 0 reads all, and the whole module cache")
	half       = flag.Int("half", 1, "the half of each group to read: the rules are tuned on 0, and reported on 1")
	extraFiles = flag.String("files", "", "a directory of more files, which are read whole as a group of their own")
)

// group is a set of real files.
type group struct {
	name  string
	paths []string
}

func runGo(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", args...).Output()
	if err != nil {
		t.Fatalf("go %s: %v", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out))
}

// requirePath fails in CI, and otherwise skips the test, if `make test` has not installed path.
func requirePath(t *testing.T, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 && os.Getenv("CI") != "true" {
		t.Skipf("%s is missing: run make test", pattern)
	} else if len(paths) == 0 {
		t.Fatalf("%s is missing", pattern)
	}
	return paths[len(paths)-1]
}

func listGroups(t *testing.T) []group {
	t.Helper()
	modules := strings.Fields(runGo(t, "list", "-deps", "-test", "-f", "{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}", "../../..."))
	if *sampleSize == 0 {
		modules = []string{runGo(t, "env", "GOMODCACHE")}
	}
	modules = slices.Compact(slices.Sorted(slices.Values(modules)))
	hasExtension := func(extensions ...string) func(string) bool {
		return func(path string) bool {
			return slices.Contains(extensions, filepath.Ext(path)) && !strings.Contains(path, "/cache/download/") && !strings.Contains(path, "gitleaks")
		}
	}
	isGoSource := func(path string) bool {
		return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "/testdata/")
	}
	isAnyFile := func(string) bool { return true }
	groups := []group{
		{"Go tree", listFiles(t, []string{filepath.Join(runGo(t, "env", "GOROOT"), "src")}, isGoSource, true)},
		{"node_modules", listFiles(t, []string{requirePath(t, "../../node_modules")}, isAnyFile, true)},
		{"Markdown", listFiles(t, modules, hasExtension(".md"), true)},
		{"YAML", listFiles(t, modules, hasExtension(".yaml", ".yml"), true)},
		{"JSON", listFiles(t, modules, hasExtension(".json"), true)},
	}
	if *extraFiles != "" {
		groups = append(groups, group{*extraFiles, listFiles(t, []string{*extraFiles}, isAnyFile, false)})
	}
	return groups
}

// listFiles returns a seeded sample. The halves are split by directory, since the files of one resemble each other.
func listFiles(t *testing.T, roots []string, accept func(string) bool, isHalved bool) (paths []string) {
	t.Helper()
	for _, root := range roots {
		err := filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || !accept(path) {
				return err
			}
			base := root
			if i := strings.Index(path, "/pkg/mod/"); i >= 0 {
				base = path[:i]
			}
			hash := fnv.New32a()
			_, _ = hash.Write([]byte(strings.TrimPrefix(filepath.Dir(path), base)))
			if !isHalved || int(hash.Sum32()>>16&1) == *half {
				paths = append(paths, path)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	if *sampleSize > 0 {
		paths = paths[:min(len(paths), *sampleSize)]
	}
	return paths
}

// readText returns nil for a file that is empty, is not UTF-8, or is larger than a response may be.
func readText(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if len(data) == 0 || len(data) > upstream.MaxReply || !utf8.Valid(data) {
		return nil
	}
	return data
}

const gitleaksPattern = "../../.tools/gitleaks-*"

// finding is a secret that gitleaks reports.
type finding struct{ File, Match string }

// runGitleaks returns what the default rules of gitleaks find in each of texts.
func runGitleaks(t *testing.T, texts [][]byte) [][]finding {
	t.Helper()
	program, directory := requirePath(t, gitleaksPattern), t.TempDir()
	for i, text := range texts { // under neutral names, since gitleaks skips some paths
		if err := os.WriteFile(filepath.Join(directory, fmt.Sprint(i, ".txt")), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.Command(program, "dir", directory, "--no-banner", "--exit-code=0", "--report-format=json", "--report-path=-").Output()
	var all []finding
	if err == nil {
		err = json.Unmarshal(out, &all)
	}
	if err != nil {
		t.Fatalf("gitleaks: %v", err)
	}
	findings := make([][]finding, len(texts))
	for _, f := range all {
		index, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(f.File), ".txt"))
		findings[index] = append(findings[index], f)
	}
	return findings
}
