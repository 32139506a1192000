package throttle_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

func TestRequestIsRepeatedUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, throttle.Config{}, always(429), always(500))
		req := requestFor(t.Context(), "POST", "https://API.test:443/pay?a=1", strings.NewReader("charge"), "Idempotency-Key: k")
		before, body := req.Clone(req.Context()), req.Body

		wantStatus(t, w.do(req), 200)
		if req.Body != body || *req.URL != *before.URL || req.Host != before.Host || !reflect.DeepEqual(req.Header, before.Header) {
			t.Errorf("the request became %+v, from %+v", req, before)
		}
		wantEqual(t, "attempts", w.sent(), 3)
		for _, s := range w.sightings() {
			wantEqual(t, "body", s.body, "charge")
		}
	})
}

func TestRequestBodyIsClosedOnEveryPath(t *testing.T) {
	eachInBubble(t, map[string]func(*world, *http.Request){
		"accepted":        func(w *world, r *http.Request) { w.do(r) },
		"retried":         func(w *world, r *http.Request) { w.answer = inTurn(always(429)); w.do(r) },
		"retries run out": func(w *world, r *http.Request) { w.answer = always(429); w.do(r) },
		"connection lost": func(w *world, r *http.Request) { w.answer = failWith(io.EOF); w.do(r) },
		"refused":         func(w *world, r *http.Request) { w.drain(apiHost); w.do(r.WithContext(impatient(w.t))) },
		"no URL":          func(w *world, r *http.Request) { r.URL = nil; w.do(r) },
		"retry refused": func(w *world, r *http.Request) {
			w.answer = always(429)
			w.do(r.WithContext(expiring(w.t, time.Minute)))
		},
		"cancelled in the queue": func(w *world, r *http.Request) {
			w.drain(apiHost)
			ctx, cancel := context.WithCancel(r.Context())
			time.AfterFunc(time.Second, cancel)
			w.do(r.WithContext(ctx))
		},
		"a hook panics": func(w *world, r *http.Request) {
			w.Observe(throttle.Hooks{Admit: func(context.Context, throttle.Event) { panic("hook") }})
			panicOf(func() { w.do(r) })
		},
	}, func(t *testing.T, send func(*world, *http.Request)) {
		var bodies []*spyBody
		req := requestFor(t.Context(), "PUT", apiURL, nil)
		req.GetBody = func() (io.ReadCloser, error) {
			bodies = append(bodies, &spyBody{Reader: strings.NewReader("data")})
			return bodies[len(bodies)-1], nil
		}
		req.Body, _ = req.GetBody()
		send(newWorld(t, withLimits(hourly(1)...)), req)
		for _, body := range bodies {
			wantEqual(t, "closes", body.closes.Load(), 1)
		}

		copied := &spyBody{Reader: strings.NewReader("data")}
		send(newWorld(t, withLimits(hourly(1)...)), sized(requestFor(t.Context(), "PUT", apiURL, copied), 4))
		wantEqual(t, "closes of a body that is copied", copied.closes.Load(), 1)
	})
}

func sized(req *http.Request, length int) *http.Request {
	req.ContentLength = int64(length)
	return req
}

func TestBodyOfAStatedLengthIsRepeatedUpToAMebibyte(t *testing.T) {
	type row struct{ length, attempts int }
	eachInBubble(t, map[string]row{"a byte": {1, 2}, "the most": {1 << 20, 2}, "too long": {1<<20 + 1, 1}}, func(t *testing.T, tt row) {
		w, text := newWorld(t, throttle.Config{}, always(429)), strings.Repeat("x", tt.length)
		body := &spyBody{Reader: strings.NewReader(text)}
		req := sized(requestFor(t.Context(), "POST", apiURL, body), tt.length)
		w.do(req)
		wantEqual(t, "attempts", w.sent(), tt.attempts)
		wantEqual(t, "the last body is whole", w.sightings()[w.sent()-1].body == text, true)
		wantEqual(t, "the request is unchanged", req.GetBody == nil && req.Body == body, true)
	})
}

func TestProfileSeesABodyThatIsCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, throttle.Config{}, always(429, "Retry-After: 60", "X-Amzn-Errortype: ThrottlingException"))
		put := func(table string) outcome {
			text := `{"TableName":"` + table + `"}`
			body := &spyBody{Reader: strings.NewReader(text)}
			return w.do(sized(requestFor(t.Context(), "POST", "https://dynamodb.us-east-1.amazonaws.com/", body, "X-Amz-Target: DynamoDB_20120810.PutItem"), len(text)))
		}
		spent := begin(func() outcome { return put("spent") })
		wantBetween(t, "another table went at", put("idle").at, 0, time.Second)
		wantStatus(t, <-spent, 200)
	})
}

func TestRequestBodyIsNotBuffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := stalledBody()
		transport := &throttle.Transport{Base: baseFunc(func(r *http.Request) (*http.Response, error) {
			wantEqual(t, "body", r.Body, io.ReadCloser(body))
			return respond(200)
		})}
		wantStatus(t, finish(transport.RoundTrip(requestFor(t.Context(), "PUT", apiURL, body))), 200)
	})
}

func TestOneShotBodyIsSentOnceYetTeaches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, throttle.Config{}, always(429, "Retry-After: 30"))
		wantStatus(t, w.do(requestFor(t.Context(), "PUT", apiURL, &spyBody{Reader: strings.NewReader("x")})), 429)
		wantEqual(t, "attempts", w.sent(), 1)
		wantBetween(t, "next call", w.get(t.Context(), apiURL).at, 30*time.Second, 31*time.Second)
	})
}

func TestFailedGetBodyLeavesTheLastResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}), always(429))
		req := requestFor(t.Context(), "PUT", apiURL, strings.NewReader("x"))
		req.GetBody = func() (io.ReadCloser, error) { return nil, errors.New("gone") }
		wantStatus(t, w.do(req), 429)
		wantStatus(t, w.get(expiring(t, time.Minute), apiURL), 200)
	})
}

func TestEachRedirectHopSpendsItsOwnHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withLimits(hourly(2)...), always(307, "Location: https://cdn.test/file"))
		client := &http.Client{Transport: w}
		wantStatus(t, finish(client.Post(apiURL, "text/plain", strings.NewReader("x"))), 200)
		wantEqual(t, "second hop", w.sightings()[1], sighting{0, "/file", "x"})
		wantEqual(t, "left at the first host", w.drain(apiHost), 1)
		wantEqual(t, "left at the second host", w.drain("cdn.test"), 1)
	})
}

func TestStreamIsHandedOverUnread(t *testing.T) {
	eachInBubble(t, map[string]string{
		"any host":                       apiURL,
		"a host whose bodies are peeked": "https://api.github.com/graphql",
	}, func(t *testing.T, url string) {
		events, source := io.Pipe()
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}), withBody(always(200, "Content-Type: text/event-stream"), events))
		resp := w.open(t.Context(), url)
		wantEqual(t, "returned at", w.now(), 0)
		go func() {
			_, err := io.WriteString(source, "data: 1")
			source.CloseWithError(err)
		}()
		wantEqual(t, "stream", finish(resp, nil).body, "data: 1")
	})
}

func TestUpgradedBodyStaysWritable(t *testing.T) {
	eachInBubble(t, map[string]throttle.Config{
		"no rule":        {},
		"holding a slot": withRules(throttle.Rule{MaxInFlight: 1}),
	}, func(t *testing.T, config throttle.Config) {
		near, far := net.Pipe()
		resp := newWorld(t, config, withBody(always(101), near)).open(t.Context(), apiURL)
		conn, ok := resp.Body.(io.ReadWriteCloser)
		if !ok {
			t.Fatalf("the body is a %T, which cannot be written to", resp.Body)
		}
		go func() {
			_, _ = io.WriteString(conn, "ping")
			conn.Close()
		}()
		got, _ := io.ReadAll(far)
		wantEqual(t, "written", string(got), "ping")
	})
}

// A halfClosable is a connection that counts its CloseWrite calls.
type halfClosable struct {
	net.Conn
	halfCloses int
}

func (c *halfClosable) CloseWrite() error {
	c.halfCloses++
	return nil
}

func TestUpgradedBodyKeepsCloseWriteAndItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		conn := &halfClosable{Conn: near}
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}), withBody(always(101), conn), withBody(always(101), near))
		body := w.open(t.Context(), apiURL).Body
		half, ok := body.(interface{ CloseWrite() error })
		if !ok || half.CloseWrite() != nil || conn.halfCloses != 1 {
			t.Fatalf("CloseWrite did not reach the connection through a %T", body)
		}
		wantRefusal(t, w.get(impatient(t), apiURL), throttle.ErrTooLong)
		body.Close()

		_, ok = w.open(t.Context(), apiURL).Body.(interface{ CloseWrite() error })
		wantEqual(t, "a connection with no CloseWrite has gained one", ok, false)
	})
}

func TestReverseProxyIsLimitedByItsTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withRules(throttle.Rule{Host: apiHost, Limits: perSecond(1)}), always(429), always(200), always(429))
		proxy := &httputil.ReverseProxy{Transport: w, Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: apiHost})
		}}
		get, post := httptest.NewRecorder(), httptest.NewRecorder()
		proxy.ServeHTTP(get, httptest.NewRequest(http.MethodGet, "/a", nil))
		proxy.ServeHTTP(post, httptest.NewRequest(http.MethodPost, "/b", strings.NewReader("twice")))
		wantEqual(t, "GET", get.Code, 200)
		wantEqual(t, "POST", post.Code, 200)
		wantEqual(t, "its second body", w.sightings()[3].body, "twice")
		wantBetween(t, "four attempts took", w.now(), 3*time.Second, 6*time.Second)
	})
}

func TestBareMockResponsesDoNoHarm(t *testing.T) {
	eachInBubble(t, map[string]string{
		"generic":   apiURL,
		"GitHub":    "https://api.github.com/graphql",
		"Stripe":    "https://api.stripe.com/v1/charges",
		"OpenAI":    "https://api.openai.com/v1/responses",
		"Anthropic": "https://api.anthropic.com/v1/messages",
		"Discord":   "https://discord.com/api/v10/channels/1",
		"Shopify":   "https://a.myshopify.com/admin/api/graphql.json",
		"AWS":       "https://s3.amazonaws.com/bucket",
	}, func(t *testing.T, url string) {
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}))
		w.answer = func(n int, _ *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: []int{429, 503, 200, 200}[n]}, nil
		}
		for range 2 {
			wantEqual(t, "status", w.open(expiring(t, time.Hour), url).StatusCode, 200)
		}
	})
}

func TestNilBaseIsLookedUpForEachRequest(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	client := &http.Client{Transport: &throttle.Transport{}}
	defer client.CloseIdleConnections()
	wantStatus(t, finish(client.Get(server.URL)), 404)

	httpmock.Activate(t)
	httpmock.RegisterResponder(http.MethodGet, server.URL, httpmock.NewStringResponder(200, "mocked"))
	wantEqual(t, "body", finish(client.Get(server.URL)).body, "mocked")
}

type idleCloser struct {
	baseFunc
	calls int
}

func (c *idleCloser) CloseIdleConnections() { c.calls++ }

func TestCloseIdleConnectionsIsForwarded(t *testing.T) {
	base := &idleCloser{}
	(&http.Client{Transport: &throttle.Transport{Base: base}}).CloseIdleConnections()
	(&throttle.Transport{Base: base.baseFunc}).CloseIdleConnections()
	wantEqual(t, "calls", base.calls, 1)
}

func TestPanicLeaksNoSlotAndNoLock(t *testing.T) {
	rows := map[string]string{}
	for where := range strings.FieldsSeq("Base By Cost Policy Backoff GetBody Quota Peek Judge Admit WaitStart WaitEnd Reject Retry") {
		rows["in "+where] = where
	}
	eachInBubble(t, rows, func(t *testing.T, where string) {
		var tripped atomic.Bool
		trip := func(here string) bool {
			if here == where && tripped.CompareAndSwap(false, true) {
				panic(where)
			}
			return true
		}
		hook := func(here string) func(context.Context, throttle.Event) {
			return func(context.Context, throttle.Event) { trip(here) }
		}
		config := withRules(
			throttle.Rule{Limits: []throttle.Limit{{N: 1, Per: time.Second, StartEmpty: true}}, MaxInFlight: 1},
			throttle.Rule{Name: "all", MaxInFlight: 1, By: func(*http.Request) string { trip("By"); return "all" }},
		)
		config.Profiles = map[string]*profile.Profile{apiHost: {
			Quota: func(*http.Request) string { trip("Quota"); return "" },
			Peek:  func(*http.Request, *http.Response) bool { return trip("Peek") },
			Judge: func(*http.Request, *http.Response, []byte) (v profile.Verdict) { trip("Judge"); return v },
		}}
		w := newWorld(t, config, always(429), always(500))
		w.Base = baseFunc(func(r *http.Request) (*http.Response, error) { trip("Base"); return w.serve(r) })
		w.Cost = func(*http.Response) (int, bool) { return 1, trip("Cost") }
		w.Retry.Policy = func(_ context.Context, r *http.Response, _ error) (bool, error) {
			return trip("Policy") && r.StatusCode == http.StatusInternalServerError, nil
		}
		w.Retry.Backoff = func(least, _ time.Duration, _ int, _ *http.Response) time.Duration { trip("Backoff"); return least }
		w.Observe(throttle.Hooks{
			Admit: hook("Admit"), WaitStart: hook("WaitStart"), WaitEnd: hook("WaitEnd"), Reject: hook("Reject"), Retry: hook("Retry"),
		})
		req := requestFor(t.Context(), "PUT", apiURL, strings.NewReader("x"))
		req.GetBody = func() (io.ReadCloser, error) { trip("GetBody"); return http.NoBody, nil }

		wantEqual(t, "panic", panicOf(func() { w.do(req) }), any(where))
		wantIdle(t, w.Budget)
		wantStatus(t, w.get(expiring(t, time.Minute), apiURL), 200)
	})
}

func wantIdle(t *testing.T, b *throttle.Budget) {
	t.Helper()
	for _, s := range b.Stats() {
		if s.InFlight != 0 || s.Queue != 0 {
			t.Errorf("%s still has %d in flight and %d waiting", s.Key, s.InFlight, s.Queue)
		}
	}
}

func TestNoRateIsInvented(t *testing.T) {
	eachInBubble(t, map[string]struct {
		workers       int
		latency, most time.Duration
	}{
		"one worker never waits":      {1, 0, 0},
		"a crowd is up to speed soon": {200, 100 * ms, 2 * time.Second},
	}, func(t *testing.T, tt struct {
		workers       int
		latency, most time.Duration
	}) {
		w := newWorld(t, throttle.Config{})
		w.latency = tt.latency
		wantBetween(t, "the job took", job(tt.workers, 2000, func(int) { w.get(t.Context(), apiURL) }), 0, tt.most)
		wantEqual(t, "allowed", w.drain(apiHost), 1000)
	})
}

func TestResponseThatComesWithAnErrorIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := stalledBody()
		w := newWorld(t, withRules(throttle.Rule{MaxInFlight: 1}), func(int, *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: body}, io.ErrUnexpectedEOF
		})
		wantStatus(t, w.get(expiring(t, time.Hour), apiURL), http.StatusOK)
		wantEqual(t, "closes", body.closes.Load(), 1)
	})
}
