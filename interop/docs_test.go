package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```")
	indentation = regexp.MustCompile(`(?m)^\t+`)
)

// readUnindented also undoes the line endings of a Windows checkout.
func readUnindented(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return indentation.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

// Whole lines must match, so a block cannot pass as part of a comment. The linter sees to it that
// no function here goes unused.
func TestEveryDocumentedWiringIsTested(t *testing.T) {
	paths, err := filepath.Glob("*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	var code strings.Builder
	for _, path := range paths {
		code.WriteString(readUnindented(t, path))
	}

	blocks := goBlock.FindAllStringSubmatch(readUnindented(t, "../docs/sdks.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("docs/sdks.md has no Go block")
	}
	for _, block := range blocks {
		if !strings.Contains(code.String(), "\n"+block[1]) {
			t.Errorf("no test holds this block of docs/sdks.md:\n%s", block[1])
		}
	}
}
