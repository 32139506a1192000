package throttle_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

func TestAlgorithmsSpaceRequests(t *testing.T) {
	type row struct {
		limits []throttle.Limit
		want   []time.Duration // in milliseconds, for a caller that begins 300 ms into a second
	}
	one := func(l throttle.Limit) []throttle.Limit {
		l.N, l.Per = 2, time.Second
		return []throttle.Limit{l}
	}
	eachInBubble(t, map[string]row{
		"a token bucket has a burst of 1":   {one(throttle.Limit{}), []time.Duration{300, 800, 1300}},
		"a token bucket starts full":        {one(throttle.Limit{Burst: 3}), []time.Duration{300, 300, 300, 800, 1300}},
		"a leaky bucket never bursts":       {one(throttle.Limit{Burst: 3, Algorithm: throttle.LeakyBucket}), []time.Duration{300, 800, 1300}},
		"a fixed window goes by the clock":  {one(throttle.Limit{Algorithm: throttle.FixedWindow}), []time.Duration{300, 300, 1000, 1000, 2000}},
		"a sliding window goes by requests": {one(throttle.Limit{Algorithm: throttle.SlidingWindow}), []time.Duration{300, 300, 1300, 1300, 2300}},
		"an empty token bucket":             {one(throttle.Limit{Burst: 3, StartEmpty: true}), []time.Duration{500, 1000}},
		"an empty leaky bucket":             {one(throttle.Limit{Algorithm: throttle.LeakyBucket, StartEmpty: true}), []time.Duration{500, 1000}},
		"an empty fixed window":             {one(throttle.Limit{Algorithm: throttle.FixedWindow, StartEmpty: true}), []time.Duration{1000, 1000, 2000}},
		"an empty sliding window":           {one(throttle.Limit{Algorithm: throttle.SlidingWindow, StartEmpty: true}), []time.Duration{1000, 1000, 2000}},
		"several limits all apply": {
			append(perSecond(10), throttle.Limit{N: 3, Per: time.Minute, Algorithm: throttle.FixedWindow}),
			[]time.Duration{300, 400, 500, 60_000, 60_100},
		},
	}, func(t *testing.T, tt row) {
		w := newWorld(t, withLimits(tt.limits...))
		time.Sleep(300 * ms)
		for i, at := range tt.want {
			wantAt(t, fmt.Sprint("request ", i), w.wait(t.Context()), at*ms)
		}
	})
}

func TestExtremeLimitsDoNotOverflow(t *testing.T) {
	const halfCentury = 50 * 365 * 24 * time.Hour
	eachInBubble(t, everyAlgorithm, func(t *testing.T, a throttle.Algorithm) {
		slow := newWorld(t, withLimits(throttle.Limit{N: 1, Per: halfCentury, Algorithm: a}))
		wantAt(t, "a huge cost", slow.wait(throttle.WithCost(t.Context(), math.MaxInt)), 0)
		if at := wantRefusal(t, slow.wait(expiring(t, time.Hour)), context.DeadlineExceeded).RetryAt; time.Until(at) < time.Hour {
			t.Errorf("RetryAt is %v", at)
		}
		fast := newWorld(t, withLimits(throttle.Limit{N: math.MaxInt, Per: time.Second, Algorithm: a}))
		wantBetween(t, "a huge limit held a job for", job(1, 100, func(int) { fast.wait(t.Context()) }), 0, ms)
	})
}

func TestRampClimbsFromATenthToTheLimit(t *testing.T) {
	eachInBubble(t, everyAlgorithm, func(t *testing.T, a throttle.Algorithm) {
		w := newWorld(t, withLimits(throttle.Limit{N: 100, Per: time.Second, Algorithm: a, Ramp: 10 * time.Second}))
		var counts [15]int
		for w.wait(t.Context()).at < 14*time.Second {
			counts[w.now()/time.Second]++
		}
		wantBetween(t, "first second", counts[0], 10, 20)
		wantBetween(t, "sixth second", counts[5], 50, 70)
		wantBetween(t, "after the ramp", counts[12], 99, 100)
	})
}

func TestConfiguredLimitIsACeiling(t *testing.T) {
	eachInBubble(t, map[string]answer{
		"no header raises it": always(200, "RateLimit-Limit: 99999", "RateLimit-Remaining: 99999", "RateLimit-Reset: 1"),
		"throttles spend it":  atRandom(0.3, always(429, "Retry-After: 0")),
		"faults spend it":     atRandom(0.3, always(500)),
	}, func(t *testing.T, provider answer) {
		w := newWorld(t, withLimits(perSecond(5)...))
		w.answer = provider
		job(10, 100, func(i int) {
			own := &throttle.Transport{Base: w.Base, Budget: w.Budget}
			finish(own.RoundTrip(requestFor(t.Context(), "GET", apiURL, nil, fmt.Sprint("Authorization: ", i%7))))
		})
		seen := w.sightings()
		for i := 1; i < len(seen); i++ {
			wantBetween(t, "gap", seen[i].at-seen[i-1].at, 200*ms-time.Microsecond, time.Hour)
		}
	})
}

func TestNonsenseIsRefusedByName(t *testing.T) {
	good := throttle.Rule{Name: "good", Limits: perSecond(1)}
	rule := func(r throttle.Rule) throttle.Config {
		r.Name = "culprit"
		return withRules(good, r)
	}
	limit := func(l throttle.Limit) throttle.Config { return rule(throttle.Rule{Limits: []throttle.Limit{l}}) }
	type row struct {
		config throttle.Config
		want   string
	}
	eachInBubble(t, map[string]row{
		"no N":                 {limit(throttle.Limit{Per: 1}), "culprit .N"},
		"negative N":           {limit(throttle.Limit{N: -1, Per: 1}), "culprit .N"},
		"no Per":               {limit(throttle.Limit{N: 1}), "culprit Per"},
		"endless Per":          {limit(throttle.Limit{N: 1, Per: math.MaxInt64}), "culprit Per"},
		"negative Burst":       {limit(throttle.Limit{N: 1, Per: 1, Burst: -1}), "culprit Burst"},
		"a window's Burst":     {limit(throttle.Limit{N: 1, Per: 1, Burst: 2, Algorithm: throttle.FixedWindow}), "culprit Burst"},
		"unknown Algorithm":    {limit(throttle.Limit{N: 1, Per: 1, Algorithm: 9}), "culprit Algorithm"},
		"negative Ramp":        {limit(throttle.Limit{N: 1, Per: 1, Ramp: -1}), "culprit Ramp"},
		"no limit at all":      {rule(throttle.Rule{}), "culprit Limits"},
		"negative MaxInFlight": {rule(throttle.Rule{MaxInFlight: -1}), "culprit MaxInFlight"},
		"a URL for a host":     {rule(throttle.Rule{Host: "https://api.test", MaxInFlight: 1}), "culprit Host"},
		"a star in mid-host":   {rule(throttle.Rule{Host: "a.*.test", MaxInFlight: 1}), "culprit Host"},
		"a broken route":       {rule(throttle.Rule{Route: "/{id", MaxInFlight: 1}), "culprit Route"},
		"a route with a host":  {rule(throttle.Rule{Route: "api.test/x", MaxInFlight: 1}), "culprit Route"},
		"By with no name":      {withRules(throttle.Rule{By: throttle.ByAll, MaxInFlight: 1}), "Rules[0] Name"},
		"one name twice":       {withRules(good, good), "Rules[1] Name"},
		"negative MaxKeys":     {throttle.Config{MaxKeys: -1}, "MaxKeys"},
		"negative MaxQueue":    {throttle.Config{MaxQueue: -1}, "MaxQueue"},
		"negative MaxWait":     {throttle.Config{MaxWait: -1}, "MaxWait"},
		"negative MaxPause":    {throttle.Config{MaxPause: -1}, "MaxPause"},
	}, func(t *testing.T, tt row) {
		_, err := throttle.NewBudget(tt.config)
		for word := range strings.FieldsSeq(tt.want) {
			if err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("error %v does not name %s", err, word)
			}
		}
	})
}

func TestZeroBudgetWorks(t *testing.T) {
	var b throttle.Budget
	wantEqual(t, "quotas", len(b.Stats()), 0)
	wantEqual(t, "Wait", b.Wait(t.Context(), "any name"), nil)
	wantEqual(t, "Update", b.Update([]throttle.Rule{{Limits: hourly(1)}}), nil)
	got := []bool{b.Allow(t.Context(), "any name"), b.Allow(t.Context(), "any name")}
	wantEqual(t, "allowed once", slices.Equal(got, []bool{true, false}), true)
}

func TestAdmitReportsLimitsAndHoldsASlotUntilDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withRules(throttle.Rule{Name: "jobs", Limits: hourly(5), MaxInFlight: 1}), always(429, "Retry-After: 600"))
		w.get(impatient(t), apiURL) // a provider's pause is no business of Admit's
		admit := func(remaining float64, admitted bool) func() {
			t.Helper()
			limits, done, err := w.Budget.Admit(requestFor(impatient(t), http.MethodGet, apiURL, nil))
			if (err == nil) != admitted || len(limits) != 1 || limits[0].Name != "jobs" || limits[0].Remaining != remaining {
				t.Fatalf("Admit = %+v, %v; want %v remaining", limits, err, remaining)
			}
			return done
		}
		first := admit(3, true)
		admit(3, false)
		first()
		defer admit(2, true)()
		first()
		admit(2, false)
	})
}

func TestURLGivenAsAHostIsNotEchoed(t *testing.T) {
	_, err := throttle.NewBudget(withRules(throttle.Rule{Host: "https://u:secret@api.test/bot-secret?key=secret", MaxInFlight: 1}))
	if err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("want an error with no secret, got: %v", err)
	}
}

func TestOnlyAHostLosesItsDefaultPort(t *testing.T) {
	w := newWorld(t, throttle.Config{Rules: []throttle.Rule{{Limits: hourly(1)}}})
	for _, key := range []string{"user", "user:80", "user:443", apiHost} {
		wantEqual(t, "allowed for "+key, w.drain(key), 1)
	}
	wantEqual(t, "allowed for the host with its port", w.drain(apiHost+":443"), 0)
}
