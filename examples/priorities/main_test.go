package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestCheckoutsOvertakeExports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(&out); err != nil {
			t.Fatal(err)
		}
		if got := out.String(); !strings.Contains(got, "0.2s /export\n0.3s /checkout\n0.4s /checkout\n0.5s /checkout\n0.6s /export\n") ||
			!strings.HasSuffix(got, "1.0s /export\n") {
			t.Errorf("got\n%s", got)
		}
	})
}
