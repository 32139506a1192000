package crawl

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/peek"
)

// How long callers wait for a whole body. One of no stated length may be a stream that does not say so.
const (
	sizedPatience   = 10 * time.Second
	unsizedPatience = 250 * time.Millisecond
)

var streamTypes = []string{"text/event-stream", "application/x-ndjson", "multipart/x-mixed-replace"}

func isStream(mediaType string) bool {
	mediaType = strings.ToLower(mediaType)
	return slices.ContainsFunc(streamTypes, func(stream string) bool { return strings.HasPrefix(mediaType, stream) })
}

// A reply is the response to a flight: either read whole for all callers, or left open for one.
type reply struct {
	resp *http.Response
	body []byte
	// claim is set if the body is open. It reports true to the one caller who may have it.
	claim func() bool
}

// share reads a response for all callers if it can, and otherwise hands it over.
func share(ctx context.Context, resp *http.Response, maxBody int) *reply {
	// A new cookie may be a session, which callers with different jars must not share.
	if resp.ContentLength > int64(maxBody) || isStream(resp.Header.Get("Content-Type")) || len(resp.Header["Set-Cookie"]) > 0 {
		return handOver(ctx, resp)
	}
	patience := unsizedPatience
	if resp.ContentLength > 0 {
		patience = sizedPatience
	}
	body, whole := peek.Body(ctx, resp, min(maxBody, math.MaxInt-1), patience) // it reads one byte more
	if !whole || len(body) > maxBody {
		return handOver(ctx, resp)
	}
	if resp.Body != nil {
		_ = resp.Body.Close()
	}
	return &reply{resp: resp, body: body}
}

// handOver keeps a response open for one caller, and closes it if the flight's ctx ends first.
func handOver(ctx context.Context, resp *http.Response) *reply {
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	return &reply{resp: resp, claim: context.AfterFunc(ctx, func() { _ = resp.Body.Close() })}
}

// take returns a response for req, or nil if another caller has the only one. It sees to it that
// leave is called when this caller needs the flight no more.
func (r *reply) take(req *http.Request, leave func()) *http.Response {
	switch {
	case r.claim == nil:
		leave()
		resp := *r.resp
		resp.Request, resp.Header, resp.Trailer = req, resp.Header.Clone(), resp.Trailer.Clone()
		resp.TransferEncoding = slices.Clone(resp.TransferEncoding)
		resp.Body = io.NopCloser(bytes.NewReader(r.body))
		return &resp
	case r.claim():
		r.resp.Request = req // not on a copy, since trailers arrive in the original
		r.resp.Body = &openBody{r.resp.Body, req.Context(), context.AfterFunc(req.Context(), leave), leave}
		return r.resp
	}
	leave()
	return nil
}

// An openBody keeps its caller in the flight until it is closed or the caller's context is done.
type openBody struct {
	body      io.ReadCloser
	ctx       context.Context
	stopWatch func() bool
	leave     func()
}

func (b *openBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && b.ctx.Err() != nil {
		err = b.ctx.Err() // the flight's context says "cancelled" even for a deadline
	}
	return n, err
}

func (b *openBody) Close() error {
	b.stopWatch()
	defer b.leave()
	return b.body.Close()
}
