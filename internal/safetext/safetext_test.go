package safetext

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"
)

func TestName(t *testing.T) {
	for _, tt := range []struct{ name, in, want string }{
		{"markup and newlines are the encoder's job", "<b>\n", "<b>\n"},
		{"invalid UTF-8 is replaced", "a\xff\xfeb", "a\uFFFDb"},
		{"the longest name is whole", strings.Repeat("a", 300), strings.Repeat("a", 300)},
		{"a longer one is cut between runes", strings.Repeat("é", 200), strings.Repeat("é", 148) + "…"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Name(tt.in); got != tt.want || Name(got) != got {
				t.Errorf("got %q and then %q, want %q", got, Name(got), tt.want)
			}
		})
	}
}

func TestError(t *testing.T) {
	get := func(u string) error { return &url.Error{Op: "Get", URL: u, Err: io.EOF} }
	for _, tt := range []struct {
		name string
		err  error
		want string
	}{
		{"plain text stays", io.EOF, "EOF"},
		{"a wrapped client error", fmt.Errorf("limits: %w", get("https://me:pw@api.test:8443/bot1?k=2")), "limits: Get https://api.test:8443: EOF"},
		{"spaces and quotes in the query", get(`https://api.test/?k=a "b" c`), "Get https://api.test: EOF"},
		{"bare URLs", errors.New("redis://:pw@db.test/0 or http://b.test/x is down"), "redis://db.test or http://b.test is down"},
		{"a URL that does not parse", get("https://me:p%w@api.test/"), "Get (URL): EOF"},
		{"endless text", errors.New(strings.Repeat("x", 5000)), strings.Repeat("x", 997) + "…"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Error(tt.err); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
