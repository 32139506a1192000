package profile_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// This API marks its throttles with a 400 and a code in the body, which no general rule would take
// for one.
func ExampleProfile() {
	var requests atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			http.Error(w, `{"code": "too_fast", "wait_ms": 100}`, http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, "order placed")
	}))
	defer api.Close()

	shop := &profile.Profile{
		Peek: func(_ *http.Request, resp *http.Response) bool { return resp.StatusCode == http.StatusBadRequest },
		Judge: func(_ *http.Request, _ *http.Response, body []byte) profile.Verdict {
			var e struct {
				Code   string
				WaitMS int `json:"wait_ms"`
			}
			if json.Unmarshal(body, &e) != nil || e.Code != "too_fast" {
				return profile.Verdict{}
			}
			return profile.Verdict{Kind: profile.Throttled, Wait: time.Duration(e.WaitMS) * time.Millisecond}
		},
	}
	budget, err := throttle.NewBudget(throttle.Config{Profiles: map[string]*profile.Profile{api.Listener.Addr().String(): shop}})
	if err != nil {
		log.Print(err)
		return
	}
	client := &http.Client{Transport: &throttle.Transport{Budget: budget}}

	resp, err := client.Post(api.URL+"/orders", "text/plain", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	fmt.Printf("%s after %d requests\n", answer, requests.Load())
	// Output: order placed after 2 requests
}
