package throttle

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// A pattern matches requests as a ServeMux does.
type pattern struct {
	mux  http.ServeMux
	text string
}

func newPattern(text string) (p *pattern, err error) {
	fields := strings.Fields(text)
	if len(fields) == 0 || !strings.HasPrefix(fields[len(fields)-1], "/") {
		return nil, errors.New(`want a pattern such as "/search/" or "GET /users/{id}", with no host`)
	}
	if len(fields) == 2 {
		fields[0] = strings.ToUpper(fields[0])
	}
	defer func() { // ServeMux has no other way to report a bad pattern
		if cause := recover(); cause != nil {
			p, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	p = &pattern{text: strings.Join(fields, " ")}
	p.mux.Handle(p.text, http.NotFoundHandler())
	// A pattern for everything else spares the mux its costly search for other methods.
	if _, covered := p.mux.Handler(&http.Request{Method: "ANY", URL: &url.URL{Path: "/"}}); covered == "" {
		p.mux.Handle("/", http.NotFoundHandler())
	}
	return p, nil
}

func (p *pattern) matches(req *http.Request) bool {
	if req.Method == "" {
		get := *req
		get.Method = http.MethodGet
		req = &get
	}
	_, matched := p.mux.Handler(req)
	return matched == p.text
}
