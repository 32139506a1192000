package throttle

import (
	"context"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

const (
	discoverTimeout = 30 * time.Second
	discoverKeep    = time.Hour
	discoverRetry   = 10 * time.Second
)

// A discovery holds the limits that Config.Discover found for a host, as one more rule.
type discovery struct {
	*counter
	expires limit.Time
}

// discovered returns the counter of h's discovered limits. If they are out of date it has them
// looked up, and the counter holds all requests meanwhile.
func (h *host) discovered(now limit.Time, r *request) *counter {
	if h.discovery == nil {
		h.discovery = &discovery{counter: newCounter(h, h.name(), newRule(discoveredRule, change{since: now}))}
	}
	if d := h.discovery; now >= d.expires {
		d.pending = true
		ctx, origin := r.ctx, r.origin()
		h.budget.lookups.DoChan(h.name(), func() (any, error) {
			h.discover(ctx, origin)
			return nil, nil
		})
	}
	return h.discovery.counter
}

const discoveredRule = "(discovered)"

func (h *host) discover(ctx context.Context, origin string) {
	// The look-up serves every caller, so it takes neither the first one's deadline nor its options.
	ctx = context.WithValue(context.WithoutCancel(ctx), optionsKey{}, &options{cost: 1, discovering: true})
	specs, err := within(ctx, discoverTimeout, "Discover", func(ctx context.Context) ([]limit.Spec, error) {
		limits, err := h.budget.config.Discover(ctx, origin)
		if err != nil {
			return nil, err
		}
		return specsOf(limits)
	})

	now := h.lock()
	d := h.discovery
	d.expires, d.pending = now+discoverRetry, false
	if err == nil {
		d.expires = now + discoverKeep
		d.follow(newRule(discoveredRule, change{d.rule.version + 1, specs, now}))
	}
	h.budget.lookups.Forget(h.name())
	d.Dispatch(now)
	h.unlock()

	if err != nil {
		h.budget.observers.Load().failure.tell(ctx, Event{Host: h.name(), Key: h.name(), Reason: "discover", Err: err})
	}
}
