package interop

import (
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/servertest"
)

func startExpress(t *testing.T, mode string, limit int, window time.Duration) (url string) {
	t.Helper()
	node := servertest.Find(t, "node")
	if _, err := os.Stat("node_modules/express-rate-limit"); err != nil {
		servertest.Missing(t, "express-rate-limit (npm ci --prefix interop)")
	}
	addr := servertest.FreeAddr(t)
	cmd := exec.Command(node, "testdata/express.js", addr, mode, strconv.Itoa(limit), strconv.FormatInt(window.Milliseconds(), 10))
	servertest.Start(t, cmd, addr)
	return "http://" + addr
}

func TestExpressRateLimitRejectsNothing(t *testing.T) {
	t.Parallel()
	const (
		limit   = 100
		window  = 3 * time.Second
		windows = 5
	)
	for _, mode := range []string{"legacy", "draft-6", "draft-7", "draft-8"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			url := startExpress(t, mode, limit, window)
			var w wire
			client := &http.Client{Transport: &throttle.Transport{Base: &w}}

			start := time.Now()
			err := runJob(windows*limit, func(int) error { return fetch(t.Context(), client, http.MethodGet, url, nil) })
			took := time.Since(start)
			t.Logf("%d calls in %.1f s, %d rejected", windows*limit, took.Seconds(), w.rejected.Load())
			if err != nil {
				t.Error(err)
			}
			if n := w.rejected.Load(); n > 0 {
				t.Errorf("%d requests were rejected, want none", n)
			}
			if took < (windows-1)*window {
				t.Errorf("the job took %v, so the limit cannot have been in force", took)
			}
		})
	}
}
