package throttle

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-retryablehttp"
)

// This file decides what is a fault, and whether a request can be sent twice.

func (c *call) isFault(resp *http.Response, err error) bool {
	switch {
	case c.Retry.Policy != nil:
		fault, _ := c.Retry.Policy(c.ctx, resp, asURLError(err))
		return fault
	case err != nil:
		fault, _ := retryablehttp.DefaultRetryPolicy(c.ctx, nil, asURLError(err))
		return fault && !permanent(err)
	case resp == nil:
		return false
	}
	switch resp.StatusCode {
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// asURLError gives an error the form in which retryablehttp's policies expect it.
func asURLError(err error) error {
	if err == nil {
		return nil
	}
	return &url.Error{Err: err}
}

// permanent adds to the errors that retryablehttp knows no retry can mend.
func permanent(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" { // a TLS alert
		return true
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, refused := errors.AsType[*WaitError](err) // from a Transport inside this one
	return notTLS || refused
}

func neverLeft(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return req.Header.Get("Idempotency-Key") != "" || req.Header.Get("X-Idempotency-Key") != ""
}

func replayable(req *http.Request) bool {
	return req.Body == nil || req.Body == http.NoBody || req.GetBody != nil
}

// rewind returns a copy of req with a fresh body.
func rewind(req *http.Request) (*http.Request, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return req, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, fmt.Errorf("throttle: rewinding the request body: %w", err)
	}
	again := *req
	again.Body = body
	return &again, nil
}
