package crawl_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/crawl"
)

func TestServersKey(t *testing.T) {
	zone := map[string][]netip.Addr{
		"one.test":      addrs("192.0.2.1"),
		"mapped.test":   addrs("192.0.2.9", "::ffff:192.0.2.1"),
		"many.test":     addrs("2001:db8::1", "192.0.2.7", "192.0.2.3"),
		"shuffled.test": addrs("192.0.2.3", "2001:db8::1", "192.0.2.7"),
		"six.test":      addrs("2001:db8::2", "2001:db8::1"),
	}
	servers := &crawl.Servers{Resolver: resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) {
		return zone[host], nil
	})}
	for url, want := range map[string]string{
		"https://one.test":           "192.0.2.1",
		"http://ONE.test.:8080/page": "192.0.2.1",
		"https://mapped.test":        "192.0.2.1",
		"https://many.test":          "192.0.2.3",
		"https://shuffled.test":      "192.0.2.3",
		"https://six.test":           "2001:db8::1",
		"https://192.0.2.1:8443":     "192.0.2.1",
		"https://[::ffff:192.0.2.1]": "192.0.2.1",
		"https://[2001:DB8::1]":      "2001:db8::1",
	} {
		if got := servers.Key(request(t.Context(), url)); got != want {
			t.Errorf("Key(%s) = %q, want %q", url, got, want)
		}
	}
}

func TestUnresolvedHostsAreCountedByName(t *testing.T) {
	for name, resolver := range map[string]resolverFunc{
		"error":      func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") },
		"no address": func(context.Context, string) ([]netip.Addr, error) { return nil, nil },
		"panic":      func(context.Context, string) ([]netip.Addr, error) { panic("broken") },
		"silence": func(ctx context.Context, _ string) ([]netip.Addr, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				servers := &crawl.Servers{Resolver: resolver}
				key := func(url string) string { return servers.Key(request(t.Context(), url)) }
				start := time.Now()
				a, again := key("https://a.test"), key("https://A.test/again")
				if waited := time.Since(start); waited > 5*time.Second {
					t.Errorf("waited %v", waited)
				}
				if a == "" || a != again || a == key("https://b.test") || key("/no-host") == "" {
					t.Errorf("keys %q and %q, want one that is a.test's own", a, again)
				}
			})
		})
	}
}

func TestOneLookUpOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lookups atomic.Int32
		servers := &crawl.Servers{Resolver: resolverFunc(func(ctx context.Context, _ string) ([]netip.Addr, error) {
			lookups.Add(1)
			time.Sleep(2 * time.Second)
			return addrs("192.0.2.1"), ctx.Err()
		})}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if key := servers.Key(request(ctx, "https://a.test")); key == "" || time.Since(start) != time.Second {
			t.Errorf("the first caller left with %q after %v, want some key at its deadline", key, time.Since(start))
		}
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				if key := servers.Key(request(t.Context(), "https://a.test")); key != "192.0.2.1" {
					t.Errorf("key = %q", key)
				}
			})
		}
		wg.Wait()
		if n := lookups.Load(); n != 1 {
			t.Errorf("%d look-ups, want 1", n)
		}
	})
}

func TestAnswersAreRenewedWithoutHoldingRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := [][]netip.Addr{addrs("192.0.2.1"), nil, addrs("192.0.2.2")}
		var lookups atomic.Int32
		servers := &crawl.Servers{TTL: time.Minute, Resolver: resolverFunc(func(context.Context, string) ([]netip.Addr, error) {
			defer time.Sleep(time.Second)
			return answers[lookups.Add(1)-1], nil
		})}
		req := request(t.Context(), "https://a.test")
		servers.Key(req)
		for _, step := range []struct {
			name    string
			after   time.Duration
			key     string
			lookups int32
		}{
			{"fresh", 59 * time.Second, "192.0.2.1", 1},
			{"expired", time.Second, "192.0.2.1", 2},
			{"renewal failed", 2 * time.Second, "192.0.2.1", 2},
			{"tried again", 10 * time.Second, "192.0.2.1", 3},
			{"moved", 2 * time.Second, "192.0.2.2", 3},
		} {
			time.Sleep(step.after)
			start := time.Now()
			key := servers.Key(req)
			synctest.Wait()
			if key != step.key || lookups.Load() != step.lookups || time.Since(start) > 0 {
				t.Errorf("%s: key %q after %v and %d look-ups, want %q at once and %d",
					step.name, key, time.Since(start), lookups.Load(), step.key, step.lookups)
			}
		}
	})
}

func TestMaxHostsEvictsTheLeastRecentlyUsed(t *testing.T) {
	var asked []string
	servers := &crawl.Servers{MaxHosts: 2, Resolver: resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) {
		asked = append(asked, host)
		return addrs("192.0.2.1"), nil
	})}
	for _, host := range []string{"a", "b", "a", "c", "a", "b"} {
		servers.Key(request(t.Context(), "https://"+host))
	}
	if want := []string{"a", "b", "c", "b"}; !slices.Equal(asked, want) {
		t.Errorf("looked up %v, want %v", asked, want)
	}
}
