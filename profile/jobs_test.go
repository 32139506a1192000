package profile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// These tests run whole jobs against providers that keep their documented rules.

func TestGitHub304sAreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 200
		config := throttle.Config{Rules: []throttle.Rule{{Limits: []throttle.Limit{{N: 10, Per: time.Hour, Burst: 10}}}}}
		r := newRig(t, config, func(*http.Request) *http.Response {
			return respond(http.StatusNotModified, "", "X-RateLimit-Limit: 5000", "X-RateLimit-Remaining: 10", "X-RateLimit-Reset: 3600", "X-RateLimit-Resource: core")
		})
		took := r.job(calls, 4, func(int) { r.succeed(t.Context(), "GET "+gitHub+"/user\nAuthorization: a") })
		r.checkJob(calls, 0, took, calls/4*roundTrip, 0.9)
	})
}

// discordMessages gives each channel one bucket, which sending and editing share.
type discordMessages map[string]*window

func (d discordMessages) serve(req *http.Request) *http.Response {
	channel := strings.Split(req.URL.Path, "/")[4]
	if d[channel] == nil {
		d[channel] = &window{size: 5, length: 5 * time.Second}
	}
	w := d[channel]
	ok, left := w.take(), time.Until(w.end).Seconds()
	header := w.report("X-RateLimit-Bucket: messages", fmt.Sprintf("X-RateLimit-Reset-After: %.3f", left))
	if !ok {
		return respond(http.StatusTooManyRequests, "{}", append(header, "X-RateLimit-Scope: user", fmt.Sprint("Retry-After: ", math.Ceil(left)))...)
	}
	return respond(http.StatusOK, "{}", header...)
}

func sendMessage(channel int) call {
	return call(fmt.Sprintf("POST %s/channels/%d/messages", discord, channel))
}

func editMessage(channel, id int) call {
	return call(fmt.Sprintf("PATCH %s/channels/%d/messages/%d", discord, channel, id))
}

func TestDiscordBucketsAreKeptForEachChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const channels, each = 4, 100
		r := newRig(t, throttle.Config{}, discordMessages{}.serve)
		// Only a reply can tell that the two routes share a bucket.
		r.succeed(t.Context(), sendMessage(channels))
		r.succeed(t.Context(), editMessage(channels, 1))

		took := r.job(channels*each, 8*channels, func(i int) {
			if i%3 == 0 {
				r.succeed(t.Context(), editMessage(i%channels, i))
			} else {
				r.succeed(t.Context(), sendMessage(i%channels))
			}
		})
		r.checkJob(channels*each+2, 0, took, (each/5-1)*5*time.Second, 0.95)
	})
}

func TestALateReplyFromANewRouteDoesNotRefillItsBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buckets := discordMessages{}
		var r *rig
		r = newRig(t, throttle.Config{}, func(req *http.Request) *http.Response {
			resp := buckets.serve(req)
			if req.Method == http.MethodPatch {
				r.work(time.Second)
			}
			return resp
		})
		r.succeed(t.Context(), sendMessage(1))
		var edit sync.WaitGroup
		edit.Go(func() { r.succeed(t.Context(), editMessage(1, 1)) }) // its reply will say that 3 are left
		time.Sleep(roundTrip)
		r.job(3, 1, func(int) { r.succeed(t.Context(), sendMessage(1)) })
		edit.Wait()

		r.succeed(t.Context(), sendMessage(1))
		if r.sent != 6 {
			t.Errorf("6 calls took %d requests, although the bucket was known to be spent", r.sent)
		}
	})
}

func TestStripeLockTimeoutsSlowNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unlocked := time.Now().Add(10 * time.Second)
		r := newRig(t, throttle.Config{}, func(req *http.Request) *http.Response {
			if strings.Contains(req.URL.Path, "cus_Hot") && time.Now().Before(unlocked) {
				return respond(http.StatusTooManyRequests, lockTimeout)
			}
			return respond(http.StatusOK, "{}")
		})
		r.job(200, 16, func(int) { r.succeed(t.Context(), "POST "+stripe+"/customers/cus_A1") }) // past the cautious start

		r.job(16, 16, func(worker int) {
			if worker%2 == 0 {
				r.succeed(t.Context(), call(fmt.Sprint("POST ", stripe, "/customers/cus_Hot", worker)))
				return
			}
			for time.Now().Before(unlocked) {
				if took := r.succeed(t.Context(), "POST "+stripe+"/customers/cus_A1"); took != roundTrip {
					t.Errorf("a call to another customer took %v", took)
					return
				}
			}
		})
	})
}

func TestStripeEndpointRateIsLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 12_000
		endpoints := map[string]*rate.Limiter{"GET": rate.NewLimiter(25, 25), "POST": rate.NewLimiter(25, 25)}
		r := newRig(t, throttle.Config{}, func(req *http.Request) *http.Response {
			if !endpoints[req.Method].Allow() {
				return respond(http.StatusTooManyRequests, stripeLimit, "Stripe-Rate-Limited-Reason: endpoint-rate")
			}
			return respond(http.StatusOK, "{}")
		})
		took := r.job(calls, 32, func(i int) {
			r.succeed(t.Context(), call(fmt.Sprintf("%s %s/customers/cus_%d", []string{"GET", "POST"}[i%2], stripe, i)))
		})
		r.checkJob(calls, calls/100, took, (calls/2-25)*time.Second/25, 0.95)
	})
}

func TestStripeConcurrencyIsLearned(t *testing.T) {
	for _, reason := range []string{"global-concurrency", "endpoint-concurrency"} {
		inBubble(t, reason, func(t *testing.T) {
			const calls, most = 5000, 8
			var r *rig
			running := 0
			r = newRig(t, throttle.Config{}, func(*http.Request) *http.Response {
				if running == most {
					return respond(http.StatusTooManyRequests, stripeLimit, "Stripe-Rate-Limited-Reason: "+reason)
				}
				running++
				r.work(time.Second)
				running--
				return respond(http.StatusOK, "{}")
			})
			took := r.job(calls, 32, func(int) { r.succeed(t.Context(), "POST "+stripe+"/payouts") })
			r.checkJob(calls, calls/100, took, calls/most*(time.Second+roundTrip), 0.9)
		})
	}
}

func TestShopifyRESTBucketIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls, size, leak = 1000, 40, 2
		bucket := rate.NewLimiter(leak, size)
		r := newRig(t, throttle.Config{}, func(*http.Request) *http.Response {
			if !bucket.Allow() {
				return respond(http.StatusTooManyRequests, "{}", "Retry-After: 2.0")
			}
			return respond(http.StatusOK, "{}", fmt.Sprintf("X-Shopify-Shop-Api-Call-Limit: %d/%d", size-int(bucket.Tokens()), size))
		})
		took := r.job(calls, 16, func(int) { r.succeed(t.Context(), "GET "+shopify+"/admin/api/2026-10/orders.json") })
		r.checkJob(calls, calls/100, took, (calls-size)*time.Second/leak, 0.95)
	})
}

// unevenCosts returns n costs from least to four times that, and the time in which a full bucket
// allows them all.
func unevenCosts(n, least int, bucket *rate.Limiter) (costs []int, best time.Duration) {
	random, sum := rand.New(rand.NewPCG(1, 2)), 0
	for i := range n {
		costs = append(costs, least+random.IntN(3*least))
		sum += costs[i]
	}
	return costs, timeToEarn(float64(sum-bucket.Burst()), bucket)
}

func timeToEarn(tokens float64, bucket *rate.Limiter) time.Duration {
	return time.Duration(tokens / float64(bucket.Limit()) * float64(time.Second))
}

// costOf reads the header that stands in for a query or a prompt.
func costOf(req *http.Request) int {
	cost, _ := strconv.Atoi(req.Header.Get("Cost"))
	return cost
}

func TestShopifyGraphQLCostIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 1000
		bucket := rate.NewLimiter(100, 2000)
		costs, best := unevenCosts(calls, 30, bucket)
		applied := 0
		r := newRig(t, throttle.Config{}, func(req *http.Request) *http.Response {
			cost := costOf(req)
			result, actual := `"errors":[{"extensions":{"code":"THROTTLED"}}]`, "null"
			if bucket.AllowN(time.Now(), cost) {
				applied++
				result, actual = `"data":{}`, strconv.Itoa(cost)
			}
			return respond(http.StatusOK, fmt.Sprintf(
				`{%s,"extensions":{"cost":{"requestedQueryCost":%d,"actualQueryCost":%s,"throttleStatus":{"maximumAvailable":2000,"currentlyAvailable":%d,"restoreRate":100}}}}`,
				result, cost, actual, int(bucket.Tokens())))
		})
		took := r.job(calls, 16, func(i int) {
			r.succeed(t.Context(), call(fmt.Sprint("POST ", shopify, shopifyGraphQL, "\nCost: ", costs[i])))
		})
		r.checkJob(calls, calls/100, took, best, 0.95)
		if applied != calls {
			t.Errorf("%d calls were applied, want %d", applied, calls)
		}
	})
}

func TestTokensAMinuteAreKept(t *testing.T) {
	for url, report := range map[string]func(size int, left float64, untilFull time.Duration) []string{
		"https://api.openai.com/v1/responses": func(size int, left float64, untilFull time.Duration) []string {
			return []string{
				fmt.Sprint("X-Ratelimit-Limit-Tokens: ", size),
				fmt.Sprint("X-Ratelimit-Remaining-Tokens: ", int(left)),
				fmt.Sprint("X-Ratelimit-Reset-Tokens: ", untilFull.Round(time.Millisecond)),
			}
		},
		"https://api.anthropic.com/v1/messages": func(size int, left float64, untilFull time.Duration) []string {
			return []string{
				fmt.Sprint("Anthropic-Ratelimit-Input-Tokens-Limit: ", size),
				fmt.Sprint("Anthropic-Ratelimit-Input-Tokens-Remaining: ", 1000*int(math.Round(left/1000))),
				"Anthropic-Ratelimit-Input-Tokens-Reset: " + time.Now().Add(untilFull).Format(time.RFC3339),
			}
		},
	} {
		inBubble(t, url, func(t *testing.T) {
			const calls, size = 1000, 60_000
			bucket := rate.NewLimiter(size/60, size)
			costs, best := unevenCosts(calls, 400, bucket)
			var r *rig
			r = newRig(t, throttle.Config{}, func(req *http.Request) *http.Response {
				ok := bucket.AllowN(time.Now(), costOf(req))
				header := report(size, bucket.Tokens(), timeToEarn(size-bucket.Tokens(), bucket))
				if !ok {
					wait := timeToEarn(float64(costOf(req))-bucket.Tokens(), bucket)
					return respond(http.StatusTooManyRequests, "{}", append(header, fmt.Sprint("Retry-After: ", math.Ceil(wait.Seconds())))...)
				}
				r.work(time.Second)
				return respond(http.StatusOK, "{}", header...)
			})
			took := r.job(calls, 32, func(i int) { r.succeed(t.Context(), call(fmt.Sprint("POST ", url, "\nCost: ", costs[i]))) })
			r.checkJob(calls, calls/100, took, best, 0.95)
		})
	}
}
