package page_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/throttle/throttle/bench/internal/page"
)

func TestRewrite(t *testing.T) {
	const old = "intro\n<!-- a -->\nold\n<!-- /a -->\n<!-- open -->\n"
	for _, test := range []struct {
		name  string
		parts map[string]string
		want  string
		fails bool
	}{
		{"replaces only what is marked", map[string]string{"a": "new\n"}, "intro\n<!-- a -->\nnew\n<!-- /a -->\n<!-- open -->\n", false},
		{"changes nothing if a marker is missing", map[string]string{"a": "new", "b": "new"}, old, true},
		{"changes nothing if a marker is not closed", map[string]string{"open": "new"}, old, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "page.md")
			if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := page.Rewrite(path, test.parts); (err != nil) != test.fails {
				t.Errorf("got error %v, want one: %t", err, test.fails)
			}
			if got, _ := os.ReadFile(path); string(got) != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
