package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if _, ok := os.LookupEnv(memberVariable); ok {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestProcessesKeepOneLimit(t *testing.T) {
	var out strings.Builder
	if err := lead(&out, "", 3, time.Second); err != nil {
		t.Fatal(err)
	}
	var total, allowed int
	var took float64
	_, last, _ := strings.Cut(out.String(), "together ")
	if _, err := fmt.Sscanf(last, "%d in %fs, of %d", &total, &took, &allowed); err != nil || total < perSecond/2 || total > allowed {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
