// Priorities shows urgent requests overtaking a backlog that waits for the same limit.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/throttle/throttle"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	budget, err := throttle.NewBudget(throttle.Config{Rules: []throttle.Rule{
		{Host: "api.example.com", Limits: []throttle.Limit{{N: 10, Per: time.Second}}},
	}})
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &throttle.Transport{Budget: budget, Base: &provider{out: out, start: time.Now()}}}

	var calls sync.WaitGroup
	send := func(priority throttle.Priority, path string, errs []error) {
		ctx := throttle.WithPriority(context.Background(), priority)
		for i := range errs {
			calls.Go(func() { errs[i] = get(ctx, client, "https://api.example.com"+path) })
		}
	}
	exports, checkouts := make([]error, 8), make([]error, 3)
	send(throttle.Low, "/export", exports)
	time.Sleep(250 * time.Millisecond)
	send(throttle.High, "/checkout", checkouts)
	calls.Wait()
	return errors.Join(append(exports, checkouts...)...)
}

func get(ctx context.Context, client *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// A provider stands in for the network, and prints each request as it arrives.
type provider struct {
	mu    sync.Mutex
	out   io.Writer
	start time.Time
}

func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "%.1fs %s\n", time.Since(p.start).Seconds(), req.URL.Path)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
