package crawl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/limit"
)

const (
	defaultMaxDelay = time.Minute

	// These are the least that RFC 9309 asks a crawler to accept.
	maxRobotsBytes = 500 << 10
	maxRedirects   = 5
)

// Robots reads the Crawl-delay that a site asks for in its robots.txt. Its zero value obeys the
// delay that is addressed to all crawlers.
type Robots struct {
	// Client fetches robots.txt; nil means http.DefaultClient. Give it the crawler's own throttled
	// client, so that these requests count against the crawl's limits too.
	Client *http.Client

	// UserAgent is sent with the request, and its first word picks the group to obey: "examplebot"
	// for "ExampleBot/1.0 (+https://example.com/bot)". If no group has that name, "*" applies.
	UserAgent string

	// Name picks the group in place of UserAgent, for one that begins with "Mozilla/5.0".
	Name string

	// MaxDelay replaces any longer delay; 0 or less means a minute.
	MaxDelay time.Duration
}

// Discover is a [throttle.Config.Discover]. It returns a limit of one request in each Crawl-delay,
// or none if the site states no delay or has no robots.txt, which is what a 4xx means.
//
// A 429, a 5xx or a broken connection is an error, so the budget keeps the last delay that it knew
// and soon asks again. Discover follows five redirects, and reads the first 500 KiB.
func (r *Robots) Discover(ctx context.Context, origin string) ([]throttle.Limit, error) {
	delay, err := r.delay(ctx, origin)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // a redirect's URL may hold a secret
		}
		return nil, fmt.Errorf("crawl: reading robots.txt: %w", err)
	}
	if delay == 0 {
		return nil, nil
	}
	return []throttle.Limit{{N: 1, Per: delay}}, nil
}

func (r *Robots) delay(ctx context.Context, origin string) (time.Duration, error) {
	file, err := r.fetch(ctx, origin)
	if err != nil {
		return 0, err
	}
	longest := min(orDefault(r.MaxDelay, defaultMaxDelay), limit.Longest)
	return crawlDelay(file, cmp.Or(r.Name, r.UserAgent), longest)
}

// fetch returns nothing for a site that has no robots.txt.
func (r *Robots) fetch(ctx context.Context, origin string) ([]byte, error) {
	// The whole site waits for this request, so it must not stand behind the crawl's backlog. Nor may
	// it share the crawler's own request for the same file, which is among those that wait.
	ctx = alone(throttle.WithPriority(ctx, throttle.High))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+"/robots.txt", nil)
	if err != nil {
		return nil, err
	}
	if r.UserAgent != "" {
		req.Header.Set("User-Agent", r.UserAgent)
	}
	resp, err := r.client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return nil, fmt.Errorf("status %d", status)
	case status >= http.StatusMultipleChoices:
		return nil, nil
	}
	file, err := io.ReadAll(io.LimitReader(resp.Body, maxRobotsBytes+1))
	if len(file) > maxRobotsBytes { // half a line could read as a shorter delay
		file = file[:bytes.LastIndexAny(file, "\r\n")+1]
	}
	return file, err
}

// client returns a copy of Client for which endless redirects mean no file. As an error, they would
// be followed anew every few seconds.
func (r *Robots) client() *http.Client {
	client := *cmp.Or(r.Client, http.DefaultClient)
	check := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		switch {
		case len(via) > maxRedirects:
			return http.ErrUseLastResponse
		case check != nil:
			return check(req, via)
		}
		return nil
	}
	return &client
}
