package throttle

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
	"github.com/throttle/throttle/internal/route"
)

// A key is the part that counters and quotas have in common. Its owner's lock guards it.
type key struct {
	queue.Line
	owner *host
	name  string // safe to show
	users int    // tickets that hold it, waiting or in flight
	used  limit.Time
}

func (k *key) init(gate queue.Gate, owner *host, name string) {
	k.Init(gate)
	k.owner, k.name = owner, name
}

// Wake implements queue.Gate.
func (k *key) Wake() {
	now := k.owner.lock()
	defer k.owner.unlock()
	k.Dispatch(now)
}

func (k *key) base() *key { return k }

func keyOf(line *queue.Line) *key {
	if s, ok := line.Gate().(*slots); ok {
		return &s.counter.key
	}
	return line.Gate().(evictable).base()
}

// digest returns a name for a secret that is the same in every process.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:8])
}

// An evictable is a host, a credential's quota or a By key's counter.
type evictable interface {
	base() *key
	// restful reports whether it holds no pause and no debt.
	restful(now limit.Time) bool
	// forget removes it from where requests find it.
	forget()
}

// A keyTable bounds the keys that a budget holds. It evicts as new keys come, so it needs no
// goroutine, and it is locked only then.
type keyTable struct {
	mu     sync.Mutex
	max    int
	ring   []evictable
	paused map[uint64]limit.Time // hosts that met a pause in the overflow, by hash, and its end
	sweep  int                   // the next place in ring to look at
}

const (
	// Beyond an eighth of MaxKeys, and at least roomyKeys, keys go once they are idle for staleAfter.
	// So a crawl of ever new hosts stays far below MaxKeys.
	roomyKeys  = 1 << 14
	staleAfter = 10 * time.Second

	// A new key looks at tidyLooks others, or at up to fullLooks if the table is full.
	tidyLooks = 4
	fullLooks = 256
)

func (t *keyTable) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.ring)
}

// pauseInOverflow keeps a host in the overflow for as long as its pause there lasts.
func (t *keyTable) pauseInOverflow(now, until limit.Time, host string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paused == nil {
		t.paused = map[uint64]limit.Time{}
	}
	if len(t.paused) >= roomyKeys {
		maps.DeleteFunc(t.paused, func(_ uint64, end limit.Time) bool { return end <= now })
	}
	if len(t.paused) < roomyKeys {
		t.paused[route.Hash(host)] = until
	}
}

func (t *keyTable) pausedInOverflow(now limit.Time, host string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.paused) > 0 && t.paused[route.Hash(host)] > now
}

// add holds the key that create returns, and reports false if there is no room. The caller holds
// the lock of locked, which may be nil.
func (t *keyTable) add(now limit.Time, locked *host, create func() evictable) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ring) >= max(roomyKeys, t.max/8) {
		for range tidyLooks {
			t.evictNext(now, staleAfter, locked)
		}
	}
	for look := 0; len(t.ring) >= t.max; look++ {
		switch {
		case look == tidyLooks+min(fullLooks, len(t.ring)):
			return false
		case look < tidyLooks:
			t.evictNext(now, staleAfter, locked)
		default:
			t.evictNext(now, 0, locked)
		}
	}
	if e := create(); e != nil {
		t.ring = append(t.ring, e)
	}
	return true
}

// evictNext evicts the next key if it has been idle for that long and can be forgotten.
func (t *keyTable) evictNext(now limit.Time, idle time.Duration, locked *host) {
	if t.sweep >= len(t.ring) {
		t.sweep = 0
	}
	i := t.sweep
	t.sweep++
	e := t.ring[i]
	k := e.base()
	if locked == nil || k.owner.mu.Load() != locked.mu.Load() {
		// Waiting for the lock could deadlock, and its holder is using the host anyway.
		if !k.owner.tryLock() {
			return
		}
		defer k.owner.unlock()
	}
	if k.users > 0 || idle > 0 && now-k.used < idle || !e.restful(now) {
		return
	}
	e.forget()
	last := len(t.ring) - 1
	t.ring[i], t.ring[last] = t.ring[last], nil
	t.ring = t.ring[:last]
}
