package slogthrottle_test

import (
	"log"
	"log/slog"
	"net/http"
	"os"

	"github.com/jarcoal/httpmock"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/slogthrottle"
)

func ExampleHooks() {
	provider := httpmock.NewMockTransport()
	provider.RegisterNoResponder(httpmock.NewStringResponder(429, "").HeaderSet(http.Header{"Retry-After": {"30"}}))
	transport := &throttle.Transport{Base: provider, Retry: throttle.Retry{Throttles: -1}}

	transport.Observe(slogthrottle.Hooks(slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))))

	resp, err := (&http.Client{Transport: transport}).Get("https://api.example.com/")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	// Output:
	// level=WARN msg="throttle: paused by the provider" host=api.example.com key=api.example.com reason=pause wait=30s status=429
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}
