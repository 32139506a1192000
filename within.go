package throttle

import (
	"context"
	"fmt"
	"time"
)

// within calls a user's function, here called name, for background work. It gives up on one that
// ignores its context, and turns a panic into an error, since no caller is there to recover it.
func within[T any](ctx context.Context, timeout time.Duration, name string, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	type answer struct {
		value T
		err   error
	}
	done := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			if p := recover(); p != nil {
				a.err = fmt.Errorf("panic in %s: %v", name, p)
			}
			done <- a
		}()
		a.value, a.err = f(ctx)
	}()
	select {
	case a := <-done:
		return a.value, a.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("%s did not answer in %v: %w", name, timeout, ctx.Err())
	}
}
