package otelthrottle_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/otelthrottle"
)

// An sdk collects what budgets record.
type sdk struct {
	*testing.T
	spans  *tracetest.InMemoryExporter
	tracer trace.Tracer
	reader *sdkmetric.ManualReader
	meters *sdkmetric.MeterProvider
}

func newSDK(t *testing.T) *sdk {
	s := &sdk{T: t, spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	s.tracer = sdktrace.NewTracerProvider(sdktrace.WithSyncer(s.spans)).Tracer("test")
	s.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader))
	return s
}

// budget returns an observed budget that allows each host one request a second.
func (s *sdk) budget(attrs ...attribute.KeyValue) *throttle.Budget {
	budget, err := throttle.NewBudget(throttle.Config{Rules: []throttle.Rule{{Name: "plan", Limits: []throttle.Limit{{N: 1, Per: time.Second}}}}})
	if err == nil {
		err = otelthrottle.Register(budget, otelthrottle.Config{MeterProvider: s.meters, Attributes: attrs})
	}
	if err != nil {
		s.Fatal(err)
	}
	return budget
}

func (s *sdk) named(name string) tracetest.SpanStubs {
	return slices.DeleteFunc(s.spans.GetSpans(), func(span tracetest.SpanStub) bool { return span.Name != name })
}

// points returns each data point's value, or for a histogram its sum.
func (s *sdk) points() map[string]float64 {
	var all metricdata.ResourceMetrics
	if err := s.reader.Collect(s.Context(), &all); err != nil {
		s.Fatal(err)
	}
	points := map[string]float64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		var plain []metricdata.DataPoint[float64]
		switch data := m.Data.(type) {
		case metricdata.Sum[float64]:
			plain = data.DataPoints
		case metricdata.Gauge[float64]:
			plain = data.DataPoints
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				plain = append(plain, metricdata.DataPoint[float64]{Attributes: p.Attributes, Value: p.Sum})
			}
		}
		for _, p := range plain {
			points[m.Name+" "+spell(p.Attributes.ToSlice())] = p.Value
		}
	}
	return points
}

func spell(attrs []attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

func TestWaitIsASpanOfItsLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		budget, start := s.budget(), time.Now()
		ctx, job := s.tracer.Start(t.Context(), "job")
		_ = budget.Wait(ctx, "a.test:8443")
		_ = budget.Wait(ctx, "a.test:8443")
		_ = budget.Wait(t.Context(), "a.test:8443") // in no trace
		job.End()

		waits := s.named("throttle.wait")
		if len(waits) != 1 {
			t.Fatalf("%d spans of waits, want 1", len(waits))
		}
		wait := waits[0]
		if !wait.Parent.Equal(job.SpanContext()) || !wait.StartTime.Equal(start) || wait.EndTime.Sub(start).Round(time.Millisecond) != time.Second {
			t.Errorf("the span runs from %v to %v under %v", wait.StartTime, wait.EndTime, wait.Parent)
		}
		const want = "server.address=a.test,server.port=8443,throttle.key=a.test:8443 plan,throttle.reason=limit"
		if got := spell(wait.Attributes); got != want {
			t.Errorf("attributes %s, want %s", got, want)
		}
		if e := s.named("job")[0].Events; len(e) != 1 || e[0].Name != "throttle.queued" || !strings.Contains(spell(e[0].Attributes), "throttle.wait.expected=1") {
			t.Errorf("events %v", e)
		}
	})
}

func TestCancelledWaitIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		budget := s.budget()
		ctx, _ := s.tracer.Start(t.Context(), "job")
		ctx, cancel := context.WithCancel(ctx)
		time.AfterFunc(time.Second/2, cancel)
		_ = budget.Wait(ctx, "a.test")
		_ = budget.Wait(ctx, "a.test")
		if wait := s.named("throttle.wait")[0]; wait.Status.Code != codes.Error || !strings.Contains(spell(wait.Attributes), "error.type=canceled") {
			t.Errorf("status %v, attributes %s", wait.Status, spell(wait.Attributes))
		}
	})
}

func TestBesideOtelhttp(t *testing.T) {
	for _, tt := range []struct {
		name        string
		stack       func(*throttle.Budget, http.RoundTripper) http.RoundTripper
		holder      string // the span that gets the waits and retries
		clientSpans int
	}{
		{"outside", func(b *throttle.Budget, base http.RoundTripper) http.RoundTripper {
			return otelhttp.NewTransport(&throttle.Transport{Budget: b, Base: base})
		}, "GET", 1},
		{"inside", func(b *throttle.Budget, base http.RoundTripper) http.RoundTripper {
			return &throttle.Transport{Budget: b, Base: otelhttp.NewTransport(base)}
		}, "job", 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, provider := newSDK(t), httpmock.NewMockTransport()
				provider.RegisterNoResponder(httpmock.NewStringResponder(429, "").Then(httpmock.NewStringResponder(200, "")))
				ctx, job := s.tracer.Start(t.Context(), "job")
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://a.test/", nil)
				resp, err := tt.stack(s.budget(), provider).RoundTrip(req)
				if err != nil {
					t.Fatal(err)
				}
				_ = resp.Body.Close()
				job.End()

				if n := len(s.named("GET")); n != tt.clientSpans {
					t.Fatalf("%d client spans, want %d", n, tt.clientSpans)
				}
				holder := s.named(tt.holder)[0]
				var events []string
				for _, e := range holder.Events {
					events = append(events, e.Name)
				}
				if want := []string{"throttle.rejected", "throttle.retry", "throttle.queued"}; !slices.Equal(events, want) {
					t.Fatalf("events %v, want %v", events, want)
				}
				for _, want := range []string{"http.response.status_code=429", "throttle.attempt=1", "throttle.reason=throttle"} {
					if got := spell(holder.Events[1].Attributes); !strings.Contains(got, want) {
						t.Errorf("the retry has %s, and lacks %s", got, want)
					}
				}
				if wait := s.named("throttle.wait")[0]; !wait.Parent.Equal(holder.SpanContext) {
					t.Errorf("the wait is not a child of %s", tt.holder)
				}
			})
		})
	}
}

func TestMetricsOfTwoBudgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		a, b := s.budget(attribute.String("budget", "a")), s.budget(attribute.String("budget", "b"))
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { _ = a.Wait(t.Context(), "a.test") })
		}
		b.Allow(t.Context(), "[::1]")
		b.Allow(t.Context(), "[::1]")
		time.Sleep(1500 * time.Millisecond)
		points := s.points()
		for name, want := range map[string]float64{
			"throttle.admissions budget=a,server.address=a.test":                          2,
			"throttle.wait.duration budget=a,server.address=a.test":                       1,
			"throttle.held.time budget=a,server.address=a.test,throttle.reason=limit":     1,
			"throttle.queued_requests budget=a,server.address=a.test,throttle.quota=plan": 2,
			"throttle.utilization budget=a,server.address=a.test,throttle.quota=plan":     1,
			"throttle.admissions budget=b,server.address=::1":                             1,
			"throttle.refusals budget=b,server.address=::1,throttle.reason=not-now":       1,
		} {
			if got := points[name]; got < want-0.01 || got > want+0.01 {
				t.Errorf("%s = %v, want %v", name, got, want)
			}
		}
		wg.Wait()
	})
}

func TestPointsStayBoundedAsHostsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		budget := s.budget()
		for i := range 300 {
			for range 20 {
				_ = budget.Wait(t.Context(), fmt.Sprint("site", i))
			}
			time.Sleep(10 * time.Minute)
			if i%50 == 0 {
				s.points()
			}
		}
		hosts := map[string]int{}
		for point := range s.points() {
			name, _, _ := strings.Cut(point, " ")
			hosts[name]++
		}
		if hosts["throttle.wait.duration"] != 101 || hosts["throttle.admissions"] != 51 {
			t.Errorf("points by instrument: %v", hosts)
		}
	})
}

func TestNilBudgetIsAnError(t *testing.T) {
	if otelthrottle.Register(nil, otelthrottle.Config{}) == nil {
		t.Error("no error")
	}
}
