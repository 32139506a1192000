package main

import (
	"context"
	"net/http"
	"time"

	"github.com/throttle/throttle"
)

// startLoad calls the providers until ctx is done.
func startLoad(ctx context.Context, client *http.Client) {
	for _, job := range []struct {
		ctx     context.Context
		token   string
		url     string
		workers int
		rest    time.Duration
	}{
		{ctx, "busy-tenant", "https://code.example/", 12, 100 * time.Millisecond},
		{ctx, "calm-tenant", "https://code.example/", 1, 500 * time.Millisecond},
		{ctx, "", "https://maps.example/", 16, 100 * time.Millisecond},
		{ctx, "", "https://chat.example/", 4, 100 * time.Millisecond},
		{ctx, "", "https://mail.example/", 8, 0},
		{throttle.WithMaxWait(ctx, 500*time.Millisecond), "", "https://mail.example/", 1, time.Second},
		{ctx, "", "https://search.example/", 4, 20 * time.Millisecond},
		{ctx, "", "https://weather.example/", 1, 200 * time.Millisecond},
	} {
		for range job.workers {
			go func() {
				for job.ctx.Err() == nil {
					get(job.ctx, client, job.url, job.token)
					time.Sleep(job.rest)
				}
			}()
		}
	}
}

// get drops the outcome, which the log and the metrics show.
func get(ctx context.Context, client *http.Client, url, token string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		panic(err) // the URLs are constants
	}
	if token != "" {
		req.Header.Set("X-Api-Key", token)
	}
	if resp, err := client.Do(req); err == nil {
		_ = resp.Body.Close()
	}
}
