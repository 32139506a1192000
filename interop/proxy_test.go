package interop

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

func startProxy(t *testing.T, p *provider) (client *http.Client, frontURL string) {
	t.Helper()
	target, err := url.Parse(p.URL)
	if err != nil {
		t.Fatal(err)
	}
	rt := &throttle.Transport{Base: p.base}

	proxy := &httputil.ReverseProxy{
		Transport: rt,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out = r.Out.WithContext(throttle.WithMaxWait(r.Out.Context(), 30*time.Second))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			held, ok := errors.AsType[*throttle.WaitError](err)
			if !ok {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			seconds := max(1, math.Ceil(time.Until(held.RetryAt).Seconds()))
			w.Header().Set("Retry-After", strconv.FormatFloat(seconds, 'f', 0, 64))
			w.WriteHeader(http.StatusTooManyRequests)
		},
	}

	front := httptest.NewTestServer(t, proxy)
	client = front.Client()
	return client, front.URL
}

func TestReverseProxyStaysInsideTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 200
		p := startNotesAPI(t, window{size: 50, length: 2 * time.Second})
		client, front := startProxy(t, p)

		err := runJob(calls, func(i int) error {
			return fetch(t.Context(), client, http.MethodPost, front, strings.NewReader(strconv.Itoa(i)))
		})
		if err != nil {
			t.Error(err)
		}
		p.checkAppliedOnce(t, calls)
		p.checkNoRejection(t)
	})
}

func TestReverseProxyPassesOnALongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNotesAPI(t, window{size: 1, length: 10 * time.Minute})
		client, front := startProxy(t, p)
		if err := fetch(t.Context(), client, http.MethodGet, front, nil); err != nil {
			t.Fatal(err)
		}

		resp, err := client.Get(front)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		wait, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		if resp.StatusCode != http.StatusTooManyRequests || wait < 570 || wait > 602 {
			t.Errorf("got %s with Retry-After %d, want a 429 with about 600", resp.Status, wait)
		}
		p.checkNoRejection(t)
	})
}
