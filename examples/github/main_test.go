package main

import (
	"testing"

	"github.com/throttle/throttle/examples/internal/fake"
)

func TestEveryPageComesWithNoRejection(t *testing.T) {
	github := fake.NewGitHub(pages, quota, window)
	defer github.Close()
	issues, err := run(t.Output(), github)
	if want := int64(repos * pages * fake.IssuesPerPage); issues != want || err != nil || github.Rejected() != 0 {
		t.Errorf("%d issues, %d rejections, %v; want %d and none", issues, github.Rejected(), err, want)
	}
}
