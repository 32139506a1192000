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

// decode reads what it can of a JSON body. One that is cut short or is not JSON gives the zero
// value, which no profile takes for a throttle.
func decode[T any](body []byte) T {
	var v T
	_ = json.Unmarshal(body, &v)
	return v
}

// graphQL is a GraphQL response.
type graphQL struct {
	Data   json.RawMessage
	Errors []struct {
		Type, Message string
		Extensions    struct{ Code string }
	}
	Extensions struct{ Cost *shopifyCost }
}

// throttled returns the kind for a GraphQL response that reports a throttle. Any data in it shows
// that part of the operation ran.
func (g *graphQL) throttled() Kind {
	if len(g.Data) > 0 && string(g.Data) != "null" {
		return Partial
	}
	return Throttled
}
