package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestReloadReachesTheWaiter(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`(?s)refused: .*line 4.*version 1 is in force.*version 2 is in force.*second call went`)
	if !want.MatchString(out.String()) {
		t.Errorf("got\n%s", &out)
	}
}
