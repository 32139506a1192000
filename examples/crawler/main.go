// Crawler crawls a dozen local sites on one budget. The difficult ones hold up no other.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/crawl"
	"github.com/throttle/throttle/examples/internal/call"
	"github.com/throttle/throttle/examples/internal/fake"
	"github.com/throttle/throttle/examples/internal/progress"
)

// Requests a second.
const (
	perServer = 20
	total     = 60
)

var link = regexp.MustCompile(`href="(/[^"]*)"`)

func main() {
	web := fake.NewWeb(pagesPerSite, sites())
	err := run(os.Stdout, web)
	web.Close()
	if err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, web *fake.Web) error {
	// For the real web, leave out Resolver and Base.
	client := &http.Client{}
	robots := &crawl.Robots{Client: client, UserAgent: "ExampleBot/1.0"}
	servers := &crawl.Servers{Resolver: web}
	budget, err := throttle.NewBudget(throttle.Config{
		Discover: robots.Discover,
		Rules: []throttle.Rule{
			{Name: "site", MaxInFlight: 2},
			{Name: "server", By: servers.Key, Limits: []throttle.Limit{{N: perServer, Per: time.Second}}},
			crawl.Total(throttle.Limit{N: total, Per: time.Second}),
		},
	})
	if err != nil {
		return err
	}
	client.Transport = &throttle.Transport{Budget: budget, Base: web.Transport()}

	all, start := web.Sites(), time.Now()
	fmt.Fprintf(out, "Crawling %d sites at up to %d requests a second for each server, and %d in all.\n\n", len(all), perServer, total)
	c := &crawler{client: client, bar: progress.Start(out, "pages", len(all)*pagesPerSite, web.Rejected)}
	for _, site := range all {
		c.visit("http://"+site.Host, "/")
	}
	err = c.workers.Wait()
	done, took := c.bar.Stop()
	report(out, web, start)
	fmt.Fprintf(out, "\n%d pages in %v: %d requests with robots.txt, %d rejected.\n", done, took, web.Requests(), web.Rejected())
	return err
}

type crawler struct {
	client  *http.Client
	bar     *progress.Bar
	seen    sync.Map
	workers errgroup.Group
}

// visit gives each new page a goroutine, and leaves it to the budget to say when it goes. A small
// pool of workers could all end up waiting for one paused site.
func (c *crawler) visit(site, path string) {
	if _, seen := c.seen.LoadOrStore(site+path, true); seen {
		return
	}
	c.workers.Go(func() error {
		page, _, err := call.Read(c.client.Get(site + path))
		if err != nil {
			return err
		}
		c.bar.Step()
		for _, match := range link.FindAllSubmatch(page, -1) {
			c.visit(site, string(match[1]))
		}
		return nil
	})
}
