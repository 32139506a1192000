package safetext_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/debugthrottle"
	"github.com/throttle/throttle/otelthrottle"
	"github.com/throttle/throttle/promthrottle"
	"github.com/throttle/throttle/slogthrottle"
)

// secret has no digit or capital, so that a path that holds it is not taken for an id and masked.
const secret = "swordfish"

func TestNoOutputHoldsASecret(t *testing.T) {
	// Profiles split quotas by route and by header, which makes more names.
	for _, host := range []string{"api.test", "api.github.com", "api.stripe.com", "discord.com", "slack.com", "api.telegram.org"} {
		t.Run(host, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				basic := base64.StdEncoding.EncodeToString([]byte(secret + ":" + secret))
				for name, text := range outputs(t, host) {
					if !strings.Contains(text, "tenant") {
						t.Errorf("%s say nothing of the rule that counts by a secret:\n%s", name, text)
					}
					for line := range strings.Lines(text) {
						if strings.Contains(strings.ToLower(line), secret) || strings.Contains(line, basic) {
							t.Errorf("%s hold a secret: %s", name, line)
						}
					}
				}
			})
		})
	}
}

// outputs sends secrets to a host that waits, rejects and fails, and returns all that can be seen.
func outputs(t *testing.T, host string) map[string]string {
	provider := httpmock.NewMockTransport()
	provider.RegisterNoResponder(moodyProvider())
	client := &http.Client{}
	perSecond := []throttle.Limit{{N: 1, Per: time.Second}}
	budget, err := throttle.NewBudget(throttle.Config{
		Rules: []throttle.Rule{
			{Name: "tenant", By: throttle.ByHeader("X-Tenant"), Limits: perSecond},
			{Name: "account", By: throttle.ByKey, Limits: perSecond},
			{Name: "path", By: func(r *http.Request) string { return r.URL.RequestURI() }, MaxInFlight: 1},
			{Route: "/hooks/{token}", Limits: perSecond},
		},
		Discover: func(ctx context.Context, _ string) ([]throttle.Limit, error) {
			return nil, get(ctx, client, host, "/broken/")
		},
	})
	must(t, err)
	client.Transport = &throttle.Transport{Base: provider, Budget: budget}

	var logs, events, errs strings.Builder
	eventLog, errLog := log.New(&events, "", 0), log.New(&errs, "", 0) // for their locks
	registry, reader, spans := prometheus.NewRegistry(), sdkmetric.NewManualReader(), tracetest.NewInMemoryExporter()
	budget.Observe(slogthrottle.Hooks(slog.New(slog.NewJSONHandler(&logs, nil))))
	must(t, promthrottle.Register(registry, budget))
	must(t, otelthrottle.Register(budget, otelthrottle.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}))
	note := func(_ context.Context, e throttle.Event) { eventLog.Printf("%+v", e) }
	budget.Observe(throttle.Hooks{Admit: note, WaitStart: note, WaitEnd: note, Refuse: note, Reject: note, Retry: note, Learn: note})

	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)).Tracer("test").Start(t.Context(), "job")
	_ = get(ctx, client, host, "/") // outlasts Discover
	var calls sync.WaitGroup
	for _, ctx := range []context.Context{ctx, throttle.WithKey(ctx, secret), throttle.WithMaxWait(ctx, 0)} {
		for _, path := range []string{"/hooks/", "/search/", "/bot", "/hooks/", "/broken/"} {
			calls.Go(func() {
				// The client wraps the transport's error in one of its own, which quotes the URL.
				if refusal, ok := errors.AsType[*throttle.WaitError](get(ctx, client, host, path)); ok {
					errLog.Printf("%v %#[1]v", refusal)
				}
			})
		}
	}
	calls.Wait()
	span.End()
	if !strings.Contains(logs.String(), "discover failed") {
		t.Errorf("the log lacks the error that quotes a URL:\n%s", &logs)
	}

	var metrics metricdata.ResourceMetrics
	must(t, reader.Collect(ctx, &metrics))
	return map[string]string{
		"errors": errs.String(), "events": events.String(), "logs": logs.String(),
		"stats":                 encode(t, budget.Stats()),
		"spans":                 encode(t, spans.GetSpans()),
		"OpenTelemetry metrics": encode(t, metrics.ScopeMetrics),
		"Prometheus metrics":    serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "/"),
		"debug pages":           serve(debugthrottle.Handler(budget), "/"),
		"debug JSON rows":       serve(debugthrottle.Handler(budget), "/?format=json"),
	}
}

// moodyProvider rejects every third request, and reports a separate quota for searches.
func moodyProvider() httpmock.Responder {
	var calls atomic.Int32
	return func(req *http.Request) (*http.Response, error) {
		if strings.HasPrefix(req.URL.Path, "/broken/") {
			return nil, io.ErrUnexpectedEOF
		}
		resp := httpmock.NewStringResponse(http.StatusOK, req.URL.String())
		resp.Header.Set("X-RateLimit-Limit", "100")
		if strings.HasPrefix(req.URL.Path, "/search/") {
			resp.Header.Set("X-RateLimit-Limit", "30")
		}
		resp.Header.Set("X-RateLimit-Remaining", "20")
		resp.Header.Set("X-RateLimit-Reset", "60")
		if calls.Add(1)%3 == 0 {
			resp.StatusCode = http.StatusTooManyRequests
			resp.Header.Set("Retry-After", "2")
		}
		return resp, nil
	}
}

func get(ctx context.Context, client *http.Client, host, path string) error {
	url := fmt.Sprintf("https://%s:%[1]s@%s%s%[1]s?key=%[1]s#%[1]s", secret, host, path)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, name := range []string{"X-Api-Key", "X-Tenant", "Cookie", "Stripe-Account"} {
		req.Header.Set(name, secret)
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func serve(h http.Handler, target string) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w.Body.String()
}

func encode(t *testing.T, v any) string {
	t.Helper()
	text, err := json.MarshalIndent(v, "", " ")
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
