package interop

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/servertest"
)

// nginxConfig serves a file, since a "return" would answer before limit_req had its turn.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	limit_req_zone $binary_remote_addr zone=clients:1m rate=100r/s;
	server {
		listen %s;
		root .;
		limit_req zone=clients burst=20 nodelay;
		%s
	}
}
`

func startNginx(t *testing.T, directives string) (url string) {
	t.Helper()
	nginx, dir, addr := servertest.Find(t, "nginx"), t.TempDir(), servertest.FreeAddr(t)
	for name, text := range map[string]string{"nginx.conf": fmt.Sprintf(nginxConfig, addr, directives), "page": "ok"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	servertest.Start(t, exec.Command(nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr"), addr)
	return "http://" + addr + "/page"
}

func TestNginxWith429FailsNoCall(t *testing.T) {
	t.Parallel()
	const calls = 1000
	url := startNginx(t, "limit_req_status 429;")
	var w wire
	client := &http.Client{Transport: &throttle.Transport{Base: &w}}

	start := time.Now()
	if err := runJob(calls, func(int) error { return fetch(t.Context(), client, http.MethodGet, url, nil) }); err != nil {
		t.Error(err)
	}
	t.Logf("%d calls in %.1f s, %d rejected", calls, time.Since(start).Seconds(), w.rejected.Load())
	if w.rejected.Load() == 0 {
		t.Error("nothing was rejected, so the job never met the limit")
	}
}

// The two clients run side by side, each against its own nginx, so that they suffer the same noise.
// The test is not parallel, so that the others add none.
func TestNginxWith503IsLearned(t *testing.T) {
	const calls = 2500
	ourURL, peerURL := startNginx(t, ""), startNginx(t, "")
	var ourWire, peerWire wire
	ours := &http.Client{Transport: &throttle.Transport{Base: &ourWire}}
	retrying := retryablehttp.NewClient()
	retrying.HTTPClient.Transport, retrying.RetryMax, retrying.Logger = &peerWire, 19, nil // 20 attempts
	peer := retrying.StandardClient()

	peerCtx, stopPeer := context.WithCancel(t.Context())
	defer stopPeer()
	var peerSucceeded atomic.Int64
	peerTime := make(chan time.Duration)
	start := time.Now()
	go func() {
		_ = runJob(calls, func(int) error { // its failures are its own affair
			err := fetch(peerCtx, peer, http.MethodGet, peerURL, nil)
			if err == nil {
				peerSucceeded.Add(1)
			}
			return err
		})
		peerTime <- time.Since(start)
	}()

	err := runJob(calls, func(int) error { return fetch(t.Context(), ours, http.MethodGet, ourURL, nil) })
	took := time.Since(start)
	// Once the peer has taken twice our time, the rest of its job can show nothing more.
	defer time.AfterFunc(took, stopPeer).Stop()
	peerTook := <-peerTime

	t.Logf("throttle: %d calls in %.1f s, %d rejected", calls, took.Seconds(), ourWire.rejected.Load())
	t.Logf("go-retryablehttp: %d calls in %.1f s, %d rejected", peerSucceeded.Load(), peerTook.Seconds(), peerWire.rejected.Load())
	if err != nil {
		t.Error(err)
	}
	if n := ourWire.rejected.Load(); n > 2*calls/100 {
		t.Errorf("%d requests were rejected, want at most 2 for each 100 calls", n)
	}
	if took > peerTook/2 {
		t.Errorf("the job took %v, want at most half of go-retryablehttp's %v", took, peerTook)
	}
}
