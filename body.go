package throttle

import (
	"context"
	"io"
	"sync"
)

// holdSlot returns a body that calls release, once, when it ends or is closed or ctx is done.
func holdSlot(ctx context.Context, body io.ReadCloser, release func()) io.ReadCloser {
	release = sync.OnceFunc(release)
	stop := context.AfterFunc(ctx, release)
	held := &slotBody{body, func() {
		stop()
		release()
	}}
	if conn, ok := body.(io.Writer); ok { // the body of a 101 response is the connection
		return struct {
			*slotBody
			io.Writer
		}{held, conn}
	}
	return held
}

type slotBody struct {
	body io.ReadCloser
	done func()
}

func (b *slotBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (b *slotBody) Close() error {
	defer b.done()
	return b.body.Close()
}
