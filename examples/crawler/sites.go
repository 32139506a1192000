package main

import (
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/throttle/throttle/examples/internal/fake"
)

const pagesPerSite = 7

// sites returns a dozen sites, three on each server. Three of them are difficult.
func sites() []fake.Site {
	all := []fake.Site{
		{Host: "delay.test", CrawlDelay: 500 * time.Millisecond},
		{Host: "paused.test", Pause: 3 * time.Second},
		{Host: "slow.test", Slow: 800 * time.Millisecond},
	}
	for i := range 9 {
		all = append(all, fake.Site{Host: fmt.Sprintf("site%d.test", i+1)})
	}
	for i := range all {
		all[i].Addr = netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + i%4)})
	}
	return all
}

// report prints what each site saw.
func report(out io.Writer, web *fake.Web, start time.Time) {
	const row = "%-12v %-10v %5v %13v\n"
	fmt.Fprintf(out, row, "site", "server", "pages", "last request")
	for _, site := range web.Sites() {
		fmt.Fprintf(out, row, site.Host, site.Addr, site.Served, fmt.Sprintf("%.1fs", site.Last.Sub(start).Seconds()))
	}
}
