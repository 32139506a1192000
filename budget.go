package throttle

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/throttle/throttle/internal/hostname"
	"github.com/throttle/throttle/internal/lease"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/profile"
)

// A Budget decides which request may go, and when. It holds the configured limits and all that
// providers' replies have taught, for any number of goroutines and transports.
//
// Its zero value is a Budget with the zero [Config]. It must not be copied after first use.
type Budget struct {
	once     sync.Once
	config   Config
	profiles hostname.Index[*profile.Profile]
	start    time.Time
	epoch    limit.Time // start, as a limit.Time

	changes   sync.Mutex // serialises Update and Observe
	rules     atomic.Pointer[ruleSet]
	observers atomic.Pointer[observers]

	hosts    sync.Map // of *host, by name
	newest   atomic.Pointer[host]
	queued   sync.Map // the hosts that have waiters, as keys
	overflow *host
	joint    map[jointKey]*counter // guarded by overflow's lock
	keys     keyTable
	lookups  singleflight.Group
	arrivals atomic.Int64

	health storeHealth
	share  lease.Usual
}

// NewBudget returns a Budget, or an error that names the rule and field that make no sense.
func NewBudget(config Config) (*Budget, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("throttle: %w", err)
	}
	profiles, err := indexProfiles(config.Profiles)
	if err != nil {
		return nil, err
	}
	b := &Budget{config: config, profiles: profiles}
	if err := b.Update(config.Rules); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Budget) init() { b.once.Do(b.setUp) }

func (b *Budget) setUp() {
	b.start = time.Now()
	b.epoch = limit.Time(b.start.UnixNano())
	b.config.MaxQueue = cmp.Or(b.config.MaxQueue, defaultMaxQueue)
	b.config.MaxPause = min(cmp.Or(b.config.MaxPause, defaultMaxPause), limit.Longest/2)
	b.keys.max = cmp.Or(b.config.MaxKeys, defaultMaxKeys)
	b.rules.Store(&ruleSet{})
	b.observers.Store(&observers{})
	b.overflow = newHost(b, overflowName)
	b.joint = map[jointKey]*counter{}
}

// now reads only the monotonic clock, which is the cheaper half of time.Now.
func (b *Budget) now() limit.Time { return b.epoch + time.Since(b.start) }

func (b *Budget) wallTime(t limit.Time) time.Time {
	now := time.Now() // the wall clock may have been set since the start
	return now.Add(t - b.epoch - now.Sub(b.start))
}

// Wait blocks until the limits for key allow one more request, and spends it. The key is a host,
// or any other name that rules match as they would a host; it is shown in errors and statistics.
// A pause that a transport has learned for that host holds Wait too. Rules with a Route do not.
//
// Wait returns the context's error if that is cancelled, and a [*WaitError] as soon as it is known
// that the request cannot go in time. Either way nothing is spent.
func (b *Budget) Wait(ctx context.Context, key string) error {
	r := request{ctx: ctx, options: optionsOf(ctx), host: hostname.TrimPort("", key)}
	_, err := b.acquire(&r)
	return err
}

// Allow is [Budget.Wait] for a request that goes now or not at all. It says no if others are
// waiting for the same limit. It waits only for a [Store], and for at most 250 ms.
func (b *Budget) Allow(ctx context.Context, key string) bool {
	r := request{ctx: ctx, options: optionsOf(ctx), host: hostname.TrimPort("", key), instant: true}
	_, err := b.acquire(&r)
	return err == nil
}

// Admit applies the rules to a request that the program serves or sends by other means than a
// [Transport]. Package inbound is built on it. It waits as [Budget.Wait] does, and [WithMaxWait]
// can forbid that. The request's host is the one in its URL.
//
// It returns the state of each limit that applied, whether or not the request may go. If it may,
// the caller must call done when it is over.
func (b *Budget) Admit(req *http.Request) (limits []Stats, done func(), err error) {
	r := newRequest(req)
	r.served = true
	t, err := b.acquire(&r)
	if err != nil {
		return r.limits, nil, err
	}
	return r.limits, sync.OnceFunc(t.release), nil
}

// Update replaces the rules at one stroke, for callers that are already waiting too. A rule that
// keeps its Name, or else its Host and Route, keeps what has been spent of it, and a larger burst
// has to fill before it can be used. If a rule makes no sense, nothing changes.
func (b *Budget) Update(rules []Rule) error {
	b.init()
	b.changes.Lock()
	defer b.changes.Unlock()
	set, err := compileRules(rules, b.rules.Load(), b.now())
	if err != nil {
		return err
	}
	b.rules.Store(set)
	for key := range b.queued.Range {
		h := key.(*host)
		h.lock()
		h.queue.Retire(nil)
		h.unlock()
	}
	return nil
}

// arrival returns a place in the order of waiters: the time, made unique.
func (b *Budget) arrival(now limit.Time) limit.Time {
	for {
		last := b.arrivals.Load()
		if next := max(last+1, int64(now)); b.arrivals.CompareAndSwap(last, next) {
			return limit.Time(next)
		}
	}
}
