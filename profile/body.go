package profile

import (
	"encoding/json"
	"net/http"
	"slices"
)

// onStatus returns a Peek that asks for the bodies of responses with these statuses.
func onStatus(statuses ...int) func(*http.Request, *http.Response) bool {
	return func(_ *http.Request, resp *http.Response) bool { return slices.Contains(statuses, resp.StatusCode) }
}

// decode reads what it can of a JSON body. One that is absent, cut short or not JSON gives the zero
// value, which no profile takes for a throttle.
func decode[T any](body []byte) (zero T) {
	if body == nil { // as for most responses, which must cost no allocation
		return zero
	}
	var v T
	_ = json.Unmarshal(body, &v)
	return v
}
