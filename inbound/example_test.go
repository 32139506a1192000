package inbound_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/inbound"
)

func Example() {
	budget, err := throttle.NewBudget(throttle.Config{Rules: []throttle.Rule{{
		Name:   "caller",
		By:     inbound.ByCaller,
		Limits: []throttle.Limit{{N: 2, Per: time.Minute, Algorithm: throttle.SlidingWindow}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	limit, err := inbound.New(budget, inbound.Config{})
	if err != nil {
		log.Fatal(err)
	}
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// 200 "caller";q=2;w=60
	// 200 "caller";q=2;w=60
	// 429 "caller";q=2;w=60
}
