package interop

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gocolly/colly/v2"

	"github.com/throttle/throttle"
)

func TestCollyCrawlsTwoSites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pages = 80
		// The reported window outlasts the 10 seconds after which colly gives up by default.
		reported, hidden := window{size: 50, length: 12 * time.Second}, window{size: 20, length: time.Second}
		sites := startMemoryProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
			if r.Host == "reporting.example" && !p.admit(w, &reported) {
				return
			}
			if r.Host == "silent.example" && !hidden.take() { // which is how that limit is found
				reply(w, http.StatusTooManyRequests, "")
				return
			}
			// Page n links to pages 2n and 2n+1.
			p.applied[r.Host+r.URL.Path]++
			w.Header().Set("Content-Type", "text/html")
			n, _ := strconv.Atoi(r.URL.Path[1:])
			for child := 2 * n; child <= min(2*n+1, pages); child++ {
				fmt.Fprintf(w, `<a href="/%d">next</a>`, child)
			}
		})

		base := http.DefaultTransport.(*http.Transport).Clone()
		base.ResponseHeaderTimeout = time.Minute
		rt := &throttle.Transport{Base: base}

		c := colly.NewCollector(colly.Async())
		c.WithTransport(rt)
		c.SetRequestTimeout(0)

		base.DialContext = sites.base.(*http.Transport).DialContext
		c.OnHTML("a", func(e *colly.HTMLElement) {
			if err := e.Request.Visit(e.Attr("href")); err != nil {
				t.Error(err)
			}
		})
		c.OnError(func(r *colly.Response, err error) { t.Errorf("%s: %v", r.Request.URL, err) })
		for _, site := range []string{"http://reporting.example/1", "http://silent.example/1"} {
			if err := c.Visit(site); err != nil {
				t.Error(err)
			}
		}
		c.Wait()

		sites.checkAppliedOnce(t, 2*pages)
		sites.checkNoRejection(t)
	})
}
