package metric

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// A Recorder counts a budget's events by host. The busiest hosts have their own counts, and the
// rest share those of Other.
type Recorder struct {
	named atomic.Pointer[map[string]*tally] // copied on write, so that a named host takes no lock
	other tally

	mu      sync.Mutex
	rivals  map[string]uint64 // the scores of the busiest hosts that have no name
	faded   time.Time         // when scores were last halved
	renames *rate.Limiter
}

// NewRecorder returns a Recorder that has counted nothing.
func NewRecorder() *Recorder {
	r := &Recorder{rivals: map[string]uint64{}, faded: time.Now(), renames: rate.NewLimiter(rate.Every(renameEvery), MaxHosts)}
	r.named.Store(&map[string]*tally{})
	return r
}

// Hooks returns the hooks that feed r. If onWait is not nil it is told of each wait that r counts,
// with the host's label.
func (r *Recorder) Hooks(onWait func(ctx context.Context, host string, d time.Duration)) throttle.Hooks {
	wait := func(ctx context.Context, e throttle.Event, reason string) *tally {
		t := r.tally(e.Host)
		t.wait(reason, e.Wait)
		if onWait != nil {
			onWait(ctx, r.label(e.Host), e.Wait)
		}
		return t
	}
	return throttle.Hooks{
		Admit:   func(_ context.Context, e throttle.Event) { r.tally(e.Host).count(admissions, "") },
		Reject:  func(_ context.Context, e throttle.Event) { r.tally(e.Host).count(rejections, "") },
		Refuse:  func(_ context.Context, e throttle.Event) { r.tally(e.Host).count(refusals, Refusal(e.Err)) },
		Error:   func(_ context.Context, e throttle.Event) { r.tally(e.Host).count(failures, e.Reason) },
		WaitEnd: func(ctx context.Context, e throttle.Event) { wait(ctx, e, e.Reason) },
		Retry:   func(ctx context.Context, e throttle.Event) { wait(ctx, e, RetryReason).count(retries, e.Reason) },
	}
}

// Counts returns the counts of each named host and of Other. Zeros are included, since a series
// that is born at 1 hides its first event from a query for its rate.
func (r *Recorder) Counts() []Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := []Counts{r.other.read(Other)}
	for host, t := range *r.named.Load() {
		all = append(all, t.read(host))
	}
	return all
}

func (t *tally) read(host string) Counts {
	for i := range t.cells {
		t.shown[i] = t.cells[i].Load()
	}
	return Counts{Host: host, cells: t.shown}
}
