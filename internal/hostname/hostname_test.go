package hostname_test

import (
	"slices"
	"testing"

	"github.com/throttle/throttle/internal/hostname"
)

func TestMatchPutsTheMostSpecificFirst(t *testing.T) {
	index := hostname.Index[string]{}
	for _, written := range []string{"*", "*.test", "other.test", "*.API.test", "eu.api.test.", "eu.api.test:8080", "eu.api.test:81"} {
		pattern, err := hostname.Pattern(written)
		if err != nil {
			t.Fatal(err)
		}
		index.Add(pattern, written)
	}
	want := []string{"eu.api.test:8080", "eu.api.test.", "*.API.test", "*.test", "*"}
	if got := index.Match(hostname.Canonical("EU.api.test.:8080")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPatternRefusesWhatIsNoHost(t *testing.T) {
	for _, bad := range []string{"api.test/v1", "user@api.test", "*api.test", "a b", "api.test:65536", ":80"} {
		if got, err := hostname.Pattern(bad); err == nil {
			t.Errorf("Pattern(%q) = %q, want an error", bad, got)
		}
	}
}
