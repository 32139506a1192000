package promthrottle_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/promthrottle"
)

var perSecond = []throttle.Rule{{Name: "plan", Limits: []throttle.Limit{{N: 1, Per: time.Second}}}}

func observed(t testing.TB, config throttle.Config) (*throttle.Budget, *prometheus.Registry) {
	t.Helper()
	budget, err := throttle.NewBudget(config)
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewPedanticRegistry()
	if err := promthrottle.Register(registry, budget); err != nil {
		t.Fatal(err)
	}
	return budget, registry
}

// scrape returns each series' value, as Prometheus would read them.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	series := map[string]float64{}
	for line := range strings.Lines(w.Body.String()) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		cut := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[cut+1:]), 64)
		if err != nil || math.IsNaN(value) {
			t.Fatalf("status %d, line %q", w.Code, line)
		}
		series[line[:cut]] = value
	}
	return series
}

func expect(t *testing.T, registry *prometheus.Registry, want map[string]float64) {
	t.Helper()
	series := scrape(t, registry)
	for name, value := range want {
		if got, ok := series[name]; !ok || math.Abs(got-value) > 0.01 {
			t.Errorf("%s = %v (present: %t), want %v", name, got, ok, value)
		}
	}
}

func TestQueueWaitsAndRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, registry := observed(t, throttle.Config{Rules: perSecond, MaxQueue: 3})
		var wg sync.WaitGroup
		for range 5 { // one goes, three wait and one finds the queue full
			wg.Go(func() { _ = budget.Wait(t.Context(), "a.test") })
		}
		synctest.Wait()
		budget.Allow(t.Context(), "a.test")
		_ = budget.Wait(throttle.WithMaxWait(t.Context(), time.Second), "a.test")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_ = budget.Wait(ctx, "a.test")
		expect(t, registry, map[string]float64{
			`throttle_queued_requests{host="a.test",quota="plan"}`:       3,
			`throttle_utilization_ratio{host="a.test",quota="plan"}`:     1,
			`throttle_limit_per_second{host="a.test",quota="plan"}`:      1,
			`throttle_remaining_units{host="a.test",quota="plan"}`:       0,
			`throttle_refusals_total{host="a.test",reason="queue-full"}`: 1,
			`throttle_refusals_total{host="a.test",reason="not-now"}`:    1,
			`throttle_refusals_total{host="a.test",reason="too-long"}`:   1,
			`throttle_refusals_total{host="a.test",reason="deadline"}`:   1,
		})
		problems, err := testutil.GatherAndLint(registry)
		if err != nil || len(problems) > 0 {
			t.Errorf("lint: %v %v", problems, err)
		}

		wg.Wait()
		expect(t, registry, map[string]float64{
			`throttle_admissions_total{host="a.test"}`:                    4,
			`throttle_queued_requests{host="a.test",quota="plan"}`:        0,
			`throttle_held_seconds_total{host="a.test",reason="limit"}`:   6,
			`throttle_wait_duration_seconds_sum{host="a.test"}`:           6,
			`throttle_wait_duration_seconds_count{host="a.test"}`:         3,
			`throttle_wait_duration_seconds_bucket{host="a.test",le="5"}`: 3,
		})
	})
}

func TestRejectionsRetriesAndErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, registry := observed(t, throttle.Config{
			Discover: func(context.Context, string) ([]throttle.Limit, error) { return nil, errors.New("down") },
		})
		provider := httpmock.NewMockTransport()
		provider.RegisterNoResponder(httpmock.NewStringResponder(429, "").HeaderSet(http.Header{"Retry-After": {"5"}}).
			Then(httpmock.NewStringResponder(502, "")).Then(httpmock.NewStringResponder(200, "")))
		var wg sync.WaitGroup
		wg.Go(func() {
			client := &http.Client{Transport: &throttle.Transport{Base: provider, Budget: budget}}
			if _, err := client.Get("https://a.test/"); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(2 * time.Second)
		expect(t, registry, map[string]float64{`throttle_pause_remaining_seconds{host="a.test",quota="(provider)"}`: 3})
		wg.Wait()
		expect(t, registry, map[string]float64{
			`throttle_admissions_total{host="a.test"}`:                3,
			`throttle_rejections_total{host="a.test"}`:                1,
			`throttle_retries_total{host="a.test",reason="throttle"}`: 1,
			`throttle_retries_total{host="a.test",reason="fault"}`:    1,
			`throttle_errors_total{host="a.test",reason="discover"}`:  1,
		})
		if slept := scrape(t, registry)[`throttle_held_seconds_total{host="a.test",reason="retry"}`]; slept < 5 || slept > 6 {
			t.Errorf("retries slept %v s, want a little over 5", slept)
		}
	})
}

func TestTenThousandHostsHaveBoundedSeries(t *testing.T) {
	var rules []throttle.Rule
	for i := range 3 {
		rules = append(rules, throttle.Rule{Name: fmt.Sprint("rule", i), Limits: []throttle.Limit{{N: 1e6, Per: time.Second, Burst: 1e6}}})
	}
	budget, registry := observed(t, throttle.Config{Rules: rules})
	for i := range 10_000 {
		budget.Allow(t.Context(), fmt.Sprintf("site%d.test", i))
		if i >= 9000 {
			budget.Allow(t.Context(), "busy.test")
		}
	}
	series := scrape(t, registry)
	t.Logf("%d series", len(series))
	if len(series) >= 2400 {
		t.Errorf("%d series, want fewer than 2400", len(series))
	}
	if n := series[`throttle_admissions_total{host="busy.test"}`]; n < 950 {
		t.Errorf("the busiest host counts %v of its 1000 requests", n)
	}
}

func TestOddNamesStayLabels(t *testing.T) {
	budget, registry := observed(t, throttle.Config{Rules: []throttle.Rule{{Name: "plan\xff", Limits: perSecond[0].Limits}}})
	long := strings.Repeat("x", 10_000)
	for _, key := range []string{"a\"}\n<b>", "b\xff", long + "1", long + "2", "(other)"} {
		budget.Allow(t.Context(), key)
	}
	expect(t, registry, map[string]float64{
		`throttle_admissions_total{host="a\"}\n<b>"}`:                      1,
		"throttle_limit_per_second{host=\"b\uFFFD\",quota=\"plan\uFFFD\"}": 1,
		`throttle_admissions_total{host="` + long[:297] + `…"}`:            2,
		`throttle_admissions_total{host="(other)"}`:                        1,
	})
}

func TestSeveralBudgetsNeedALabel(t *testing.T) {
	_, registry := observed(t, throttle.Config{})
	err := promthrottle.Register(registry, new(throttle.Budget))
	if _, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); !ok {
		t.Errorf("a second budget with no label: %v", err)
	}

	registry = prometheus.NewPedanticRegistry()
	for name, calls := range map[string]int{"one": 1, "two": 2} {
		budget := new(throttle.Budget)
		if err := promthrottle.Register(prometheus.WrapRegistererWith(prometheus.Labels{"budget": name}, registry), budget); err != nil {
			t.Fatal(err)
		}
		for range calls {
			budget.Allow(t.Context(), "a.test")
		}
	}
	expect(t, registry, map[string]float64{
		`throttle_admissions_total{budget="one",host="a.test"}`: 1,
		`throttle_admissions_total{budget="two",host="a.test"}`: 2,
	})
}

func TestNilBudgetIsAnError(t *testing.T) {
	if promthrottle.Register(prometheus.NewRegistry(), nil) == nil {
		t.Error("no error")
	}
}

// canned answers without allocating, so that all that is measured is ours.
type canned struct{ resp http.Response }

func (c *canned) RoundTrip(*http.Request) (*http.Response, error) { return &c.resp, nil }

// noWait returns a request that never waits, to a host that came after that many others.
func noWait(t testing.TB, others int) func() {
	budget, _ := observed(t, throttle.Config{Rules: []throttle.Rule{{Limits: []throttle.Limit{{N: 1e9, Per: time.Second, Burst: 1e9}}}}})
	for i := range others * 1000 {
		budget.Allow(t.Context(), strconv.Itoa(i%others))
	}
	transport := &throttle.Transport{Base: &canned{http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}}, Budget: budget}
	req := httptest.NewRequest(http.MethodGet, "https://api.test/items", nil)
	return func() {
		if _, err := transport.RoundTrip(req); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoWaitAllocatesNothing(t *testing.T) {
	for name, others := range map[string]int{"a named host": 0, "a host with no name": 50} {
		if n := testing.AllocsPerRun(1000, noWait(t, others)); n != 0 {
			t.Errorf("%s: %v allocations for each request", name, n)
		}
	}
}

func BenchmarkNoWait(b *testing.B) {
	roundTrip := noWait(b, 0)
	b.ReportAllocs()
	for b.Loop() {
		roundTrip()
	}
}
