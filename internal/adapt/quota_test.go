package adapt_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/header"
)

func TestReportedQuotaIsUsedWithNoRejection(t *testing.T) {
	const length = 20 * time.Minute
	for name, tt := range map[string]struct {
		provider  provider
		perSecond float64
		latency   time.Duration
	}{
		"a minute's window":     {window(100, time.Minute, true), 100.0 / 60, 100 * ms},
		"an odd window":         {window(73, 37*time.Second, true), 73.0 / 37, 100 * ms},
		"a second's window":     {window(20, time.Second, true), 20, 100 * ms},
		"replies that are slow": {window(40, 5*time.Second, true), 8, 3 * time.Second},
		"a sliding window":      {sliding(50, 10*time.Second, true), 5, 100 * ms},
		"a bucket":              {bucket(40, 2, true), 2, 100 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			answered, refused := newRig().job(tt.provider, length, tt.latency)
			wantBetween(t, "pace", float64(answered)/tt.perSecond/length.Seconds(), 0.94, 1.03)
			wantBetween(t, "rejections", refused, 0, 0)
		})
	}
}

func TestRequestsInFlightAreTakenFromTheCount(t *testing.T) {
	r := newRig()
	r.call(counted(100, 7, time.Minute))
	wantBetween(t, "requests at once", len(r.sendAll()), 7, 7)
	wantBetween(t, "the next one waits", r.wait(), time.Minute, time.Minute+10*ms)
}

// Two requests leave 100 ms apart, and the first one's reply comes last.
func TestLowestOfCountsThatCrossStands(t *testing.T) {
	for name, tt := range map[string]struct{ first, second int }{
		"the reply was slow":   {5, 4},
		"the request was slow": {4, 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig()
			r.call(counted(100, 6, time.Minute))
			first := r.send()
			r.now = r.now.Add(100 * ms)
			r.call(counted(100, tt.second, time.Minute))
			r.finish(first, counted(100, tt.first, time.Minute))
			wantBetween(t, "requests at once", len(r.sendAll()), 4, 4)
		})
	}
}

// Each of these reports a count of 0 and a reset of a second, on every reply.
func TestQuotaOfOneIsTestedOnce(t *testing.T) {
	const length = 10 * time.Minute
	for name, tt := range map[string]struct {
		provider   provider
		perSecond  float64
		rejections int
	}{
		"back in a second": {window(1, time.Second, true), 1, 1},
		"back in a moment": {bucket(1, 20, true), 20, 120},
	} {
		t.Run(name, func(t *testing.T) {
			answered, refused := newRig().job(tt.provider, length, 20*ms)
			wantBetween(t, "pace", float64(answered)/tt.perSecond/length.Seconds(), 0.9, 1)
			wantBetween(t, "rejections", refused, 1, tt.rejections)
		})
	}
}

// A new connection, or a busy machine, delays a request on its way out. The window that it opens
// then ends later than the time of sending suggests.
func TestRequestThatIsLateToOpenAWindow(t *testing.T) {
	for _, span := range []time.Duration{time.Second, 2 * time.Second, 12 * time.Second} {
		const delay = 300 * ms
		opens, sent := window(20, span, true), 0
		_, refused := newRig().job(func(at time.Duration, busy int) answer {
			if sent++; sent > 1 {
				return opens(at, busy)
			}
			a := opens(at+delay, busy)
			a.late = delay
			return a
		}, 5*span, 10*ms)
		wantBetween(t, fmt.Sprint("rejections with a window of ", span), refused, 0, 0)
	}
}

// A reset of a second cannot show which window a late reply is from.
func TestLateRequestIsTakenFromALaterCount(t *testing.T) {
	r := newRig()
	r.call(counted(100, 6, time.Second))
	first := r.send()
	r.now = r.now.Add(100 * ms)
	r.call(counted(100, 5, time.Second))
	third := r.send()
	r.finish(first, counted(100, 3, time.Second))
	r.now = r.now.Add(10 * ms)
	r.finish(third, counted(100, 4, time.Second))
	wantBetween(t, "requests at once", len(r.sendAll()), 3, 3)
}

// resetless has p report its counts with no reset, and say when to come back only when it rejects.
func resetless(p provider) provider {
	return func(at time.Duration, busy int) answer {
		a := p(at, busy)
		if a.kind == adapt.Rejected {
			a.pause = a.quota.Reset.Value
		}
		a.quota.Reset = header.Moment{}
		return a
	}
}

func TestLifetimeIsMeasuredWhereNoResetIsStated(t *testing.T) {
	const length = 20 * time.Minute
	for name, tt := range map[string]struct {
		provider  provider
		perSecond float64
		latency   time.Duration
	}{
		"a window":                           {window(100, 37*time.Second, true), 100.0 / 37, 100 * ms},
		"a sliding window":                   {sliding(50, 10*time.Second, true), 5, 100 * ms},
		"a sliding window with slow replies": {sliding(50, 10*time.Second, true), 5, 4 * time.Second},
		"replies slower than the window":     {window(10, time.Second, true), 10, 2500 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			answered, refused := newRig().job(resetless(tt.provider), length, tt.latency)
			wantBetween(t, "pace", float64(answered)/tt.perSecond/length.Seconds(), 0.94, 1.03)
			wantBetween(t, "rejections", refused, 0, answered/200)
		})
	}
}

// A provider with a limit for each second and one for each minute shows whichever has less left.
func TestOnlyTheLatestOfTwoSizesHolds(t *testing.T) {
	r := newRig()
	r.call(counted(100, 5, time.Minute))
	r.call(counted(5, 0, time.Second))
	wantBetween(t, "the wait", r.wait(), time.Second, time.Second+10*ms)

	r.now = r.now.Add(2 * time.Second)
	r.call(counted(100, 3, 58*time.Second))
	wantBetween(t, "quotas in view", len(r.Reports(r.now)), 1, 1)
	wantBetween(t, "requests at once", len(r.sendAll()), 3, 3)
}
