package throttle_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
)

const searchURL = "https://api.test/search/code"

type twoQuotas struct {
	search, core func(size, left, reset int) []string
}

var quotaLabels = map[string]twoQuotas{
	"by resource": {triple("X-RateLimit-Resource: search"), triple("X-RateLimit-Resource: core")},
	"by bucket":   {triple("X-RateLimit-Bucket: a1"), triple("X-RateLimit-Bucket: b2")},
	"by policy":   {policyNamed("search"), policyNamed("core")},
	"unlabelled":  {triple(), triple()},
}

func (q twoQuotas) provider(searches, others int) answer {
	search, core := windowOf(searches, time.Minute, q.search), windowOf(others, time.Minute, q.core)
	return func(n int, r *http.Request) (*http.Response, error) {
		if strings.HasPrefix(r.URL.Path, "/search/") {
			return search(n, r)
		}
		return core(n, r)
	}
}

func TestSpentQuotaHoldsOnlyItsOwnRoutes(t *testing.T) {
	eachInBubble(t, quotaLabels, func(t *testing.T, q twoQuotas) {
		w := worldOf(t, q.provider(3, 1000))
		w.latency = 10 * ms
		w.get(t.Context(), itemURL(0))
		job(1, 3, func(int) { w.get(t.Context(), searchURL) })
		held := w.goGet(t.Context(), searchURL)

		wantBetween(t, "other calls took", job(4, 100, func(i int) { w.get(t.Context(), itemURL(i)) }), 0, time.Second)
		wantBetween(t, "a new route ended at", w.get(t.Context(), "https://api.test/users/1").at, 0, 2*time.Second)
		wantBetween(t, "the search ended at", (<-held).at, time.Minute, 62*time.Second)
		wantEqual(t, "requests", w.sent(), 106)
	})
}

func TestSeparateQuotasAreEachUsedInFull(t *testing.T) {
	eachInBubble(t, quotaLabels, func(t *testing.T, q twoQuotas) {
		w := worldOf(t, q.provider(10, 200))
		w.latency = 50 * ms
		var wg sync.WaitGroup
		wg.Go(func() {
			wantBetween(t, "searches took", job(8, 50, func(int) { w.get(t.Context(), searchURL) }), 4*time.Minute, 250*time.Second)
		})
		wantBetween(t, "the rest took", job(8, 600, func(i int) { w.get(t.Context(), itemURL(i)) }), 2*time.Minute, 130*time.Second)
		wg.Wait()
		wantBetween(t, "rejections", w.sent()-650, 0, 6)
	})
}

func TestIdsInPathsDoNotGrowMemory(t *testing.T) {
	toLetters := func(r rune) rune { return r - '0' + 'a' }
	eachInBubble(t, quotaLabels, func(t *testing.T, q twoQuotas) {
		provider := q.provider(10, 1e6)
		transport := &throttle.Transport{Base: baseFunc(func(r *http.Request) (*http.Response, error) { return provider(0, r) })}
		get := func(url string) {
			wantStatus(t, finish(transport.RoundTrip(requestFor(t.Context(), "GET", url, nil))), 200)
		}
		get(searchURL)
		before := liveHeap()
		for i := range scaled(20_000) {
			word := strings.Map(toLetters, fmt.Sprint(i))
			get(itemURL(i))
			get("https://api.test/users/" + word)
			get("https://api.test/" + word + "/readme")
		}
		wantBetween(t, "bytes grown", liveHeap()-before, -1<<20, 1<<20)
		wantBetween(t, "quotas", len(transport.Observe(throttle.Hooks{}).Stats()), 2, 10)
	})
}

func TestQuotasAreToldApartWhileRequestsAreInFlight(t *testing.T) {
	eachInBubble(t, quotaLabels, func(t *testing.T, q twoQuotas) {
		w := worldOf(t, q.provider(3, 1000))
		w.latency = 10 * ms
		w.get(t.Context(), itemURL(0))
		for _, url := range []string{searchURL, searchURL, searchURL, itemURL(1)} {
			w.goGet(t.Context(), url)
			time.Sleep(ms)
		}
		time.Sleep(time.Second)
		wantStatus(t, w.get(impatient(t), itemURL(2)), 200)
		wantRefusal(t, w.get(impatient(t), searchURL), throttle.ErrTooLong)
	})
}
