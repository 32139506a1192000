package crawl

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/throttle/throttle/internal/hostname"
)

const (
	defaultTTL      = 5 * time.Minute
	defaultMaxHosts = 1 << 14

	lookupTimeout = 5 * time.Second
	lookupRetry   = 10 * time.Second
)

// A Resolver finds a host's addresses, as a [*net.Resolver] does. It must return once ctx is done.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Servers tells which machine serves a site, so that sites on one machine can share a limit.
//
// Its zero value is ready for use. Its fields must not change, and it must not be copied, after
// first use.
type Servers struct {
	// Resolver looks names up; nil means net.DefaultResolver.
	Resolver Resolver

	// TTL is how long an answer is used before it is looked up again; 0 or less means 5 minutes.
	TTL time.Duration

	// MaxHosts bounds the answers that are kept; 0 or less means 16,384. The least recently used
	// goes first.
	MaxHosts int

	once    sync.Once
	answers *lru.Cache[string, answer]
	lookups singleflight.Group
}

type answer struct {
	key     string
	expires time.Time
}

// Key is a [throttle.Rule.By] that counts requests by their server's IP address, whatever the port.
// Of several addresses it takes the lowest, IPv4 first, so their order does not matter.
//
// The first requests to a host wait for one look-up, for up to 5 seconds or until their context is
// done. Later ones use the last answer while it is renewed. A host that has never been resolved is
// counted by its name, so no request escapes the rule.
func (s *Servers) Key(req *http.Request) string {
	host := req.URL.Hostname()
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	host = hostname.Canonical(host)
	s.once.Do(func() {
		s.answers, _ = lru.New[string, answer](orDefault(s.MaxHosts, defaultMaxHosts)) // any positive size is valid
	})

	last, known := s.answers.Get(host)
	if last.fresh() {
		return last.key
	}
	ctx := req.Context()
	renewed := s.lookups.DoChan(host, func() (any, error) {
		return s.renew(context.WithoutCancel(ctx), host), nil
	})
	if known {
		return last.key
	}
	select {
	case result := <-renewed:
		return result.Val.(string)
	case <-ctx.Done():
		return nameKey(host)
	}
}

// renew looks a host up, and keeps and returns its key.
func (s *Servers) renew(ctx context.Context, host string) string {
	a, known := s.answers.Peek(host)
	if a.fresh() { // another look-up ended just before this one began
		return a.key
	}
	if !known {
		a.key = nameKey(host)
	}
	keep := orDefault(s.TTL, defaultTTL)
	if addr, ok := s.lowestAddr(ctx, host); ok {
		a.key = addr.String()
	} else {
		keep = min(keep, lookupRetry)
	}
	a.expires = time.Now().Add(keep)
	s.answers.Add(strings.Clone(host), a) // host may be part of a long URL
	return a.key
}

func (s *Servers) lowestAddr(ctx context.Context, host string) (netip.Addr, bool) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	resolver := s.Resolver
	if resolver == nil {
		resolver = net.DefaultResolver
	}
	addrs, err := recovering("Resolver", func() ([]netip.Addr, error) { return resolver.LookupNetIP(ctx, "ip", host) })
	if err != nil || len(addrs) == 0 {
		return netip.Addr{}, false
	}
	return slices.MinFunc(addrs, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) }).Unmap(), true
}

func (a answer) fresh() bool { return time.Now().Before(a.expires) }

// nameKey is never empty, which would skip the rule.
func nameKey(host string) string { return "name " + host }
