package crawl_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/crawl"
)

func Example() {
	client := &http.Client{}
	robots := &crawl.Robots{Client: client, UserAgent: "ExampleBot/1.0"}
	budget, err := throttle.NewBudget(throttle.Config{
		Discover: robots.Discover,
		Rules: []throttle.Rule{
			crawl.PerServer(throttle.Limit{N: 10, Per: time.Second}),
			crawl.Total(throttle.Limit{N: 200, Per: time.Second}),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	client.Transport = &throttle.Transport{Budget: budget}

	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "User-agent: *\nCrawl-delay: 2\n")
	}))
	defer site.Close()

	resp, err := client.Get(site.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	resp.Body.Close()
	for _, s := range budget.Stats() {
		fmt.Println(s.Limit, "in", s.Per, s.Source)
	}
	// Output:
	// 1 in 2s discovered
	// 200 in 1s configured
	// 10 in 1s configured
}

// zone is a Resolver that knows one address for each host.
type zone map[string]string

func (z zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(z[host])
	return []netip.Addr{addr}, err
}

func ExampleServers() {
	servers := &crawl.Servers{Resolver: zone{"blog.test": "192.0.2.1", "shop.test": "192.0.2.1", "news.test": "192.0.2.2"}}
	budget, err := throttle.NewBudget(throttle.Config{Rules: []throttle.Rule{
		{Name: "server", By: servers.Key, Limits: []throttle.Limit{{N: 1, Per: time.Hour}}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	for _, site := range []string{"blog.test", "shop.test", "news.test"} {
		fmt.Println(site, budget.Allow(context.Background(), site))
	}
	// Output:
	// blog.test true
	// shop.test false
	// news.test true
}

func ExampleCoalescer() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "the whole page")
	}))
	defer site.Close()

	client := &http.Client{Transport: &crawl.Coalescer{Base: &throttle.Transport{}}}

	// Callers that overlap share one request, and each reads a body of its own.
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			resp, err := client.Get(site.URL)
			if err != nil {
				fmt.Println(err)
				return
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			fmt.Println(string(body), err)
		})
	}
	wg.Wait()
	// Output:
	// the whole page <nil>
	// the whole page <nil>
}
