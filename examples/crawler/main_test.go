package main

import (
	"testing"
	"time"

	"github.com/throttle/throttle/examples/internal/fake"
)

func TestEveryPageIsFetchedOnceAndPolitely(t *testing.T) {
	web := fake.NewWeb(pagesPerSite, sites())
	defer web.Close()
	start := time.Now()
	if err := run(t.Output(), web); err != nil {
		t.Error(err)
	}
	for _, site := range web.Sites() {
		least := site.Pause + (pagesPerSite-1)*site.CrawlDelay
		if took := site.Last.Sub(start); site.Served != pagesPerSite || took < least {
			t.Errorf("%s served %d pages in %v, want %d in at least %v", site.Host, site.Served, took, pagesPerSite, least)
		}
	}
	if n := web.Rejected(); n != 1 {
		t.Errorf("%d rejections, want only the one that asks for the pause", n)
	}
}
