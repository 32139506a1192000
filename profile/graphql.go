package profile

import "encoding/json"

// graphQL is a GraphQL response.
type graphQL struct {
	Data   *json.RawMessage
	Errors []struct {
		Type, Message string
		Path          *json.RawMessage
		Extensions    struct{ Code string }
	}
	Extensions struct{ Cost *shopifyCost }
}

// throttled returns the kind for a response that reports a throttle. Data shows that part of the
// operation ran. So does an error with a path: a field that fails can null the whole of the data,
// with the results of earlier mutations in it.
func (g *graphQL) throttled() Kind {
	ran := g.Data != nil
	for _, e := range g.Errors {
		ran = ran || e.Path != nil
	}
	if ran {
		return Partial
	}
	return Throttled
}
