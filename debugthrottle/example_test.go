package debugthrottle_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/debugthrottle"
)

func ExampleHandler() {
	budget, mux := new(throttle.Budget), http.NewServeMux()
	mux.Handle("/debug/throttle", debugthrottle.Handler(budget))
	budget.Allow(context.Background(), "api.example.com")

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/throttle?format=json", nil))
	var page struct {
		Limits []struct {
			Key   string
			Queue int
		}
	}
	if err := json.NewDecoder(w.Body).Decode(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", page.Limits)
	// Output: [{Key:api.example.com Queue:0}]
}
