package speed

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

func BenchmarkAdmission(b *testing.B) { atEachSize(b, admissions) }
func BenchmarkUpdate(b *testing.B)    { atEachSize(b, updates) }
func BenchmarkStats(b *testing.B)     { atEachSize(b, snapshots) }

// BenchmarkRules sends to the same ten hosts, however many others have a rule.
func BenchmarkRules(b *testing.B) { compare(b, keyNames(10), ruleCounts) }

var admissions = []subject{
	{"go-limiter Take", func(tb testing.TB, keys int) system {
		store := newStore(tb)
		return warm(tb, keys, shared(func(key string) error {
			_, _, _, ok, err := store.Take(context.Background(), key)
			if err != nil {
				return err
			}
			return allowed(ok)
		}))
	}},
	{"rate.Limiter Allow", func(tb testing.TB, keys int) system {
		limiter := perKey(keys, newLimiter)
		return warm(tb, keys, shared(func(key string) error { return allowed(limiter(key).Allow()) }))
	}},
	{"rate.Limiter Wait", func(tb testing.TB, keys int) system {
		limiter := perKey(keys, newLimiter)
		return warm(tb, keys, shared(func(key string) error { return limiter(key).Wait(context.Background()) }))
	}},
	{"Budget.Allow", func(tb testing.TB, keys int) system {
		budget := usedBudget(tb, keys)
		return shared(func(key string) error { return allowed(budget.Allow(context.Background(), key)) })
	}},
	{"Budget.Wait", func(tb testing.TB, keys int) system {
		budget := usedBudget(tb, keys)
		return shared(func(key string) error { return budget.Wait(context.Background(), key) })
	}},
}

var ruleCounts = []subject{
	trip{name: "10 host rules", dialect: silent, anonymous: true, rules: hostRules(10)}.subject(),
	trip{name: "1,000 host rules", dialect: silent, anonymous: true, rules: hostRules(1000)}.subject(),
}

var updates = []subject{
	{"rate.Limiter SetLimit on each", func(_ testing.TB, keys int) system {
		limiters := limiterMap(keys)
		return alternating(func(n int) error {
			for _, l := range limiters {
				l.SetLimit(rate.Limit(n))
			}
			return nil
		})
	}},
	update("Update of 1 rule", 0),
	update("Update of 1,000 rules", 999),
}

var snapshots = []subject{
	{"rate.Limiter Tokens of each", func(_ testing.TB, keys int) system {
		limiters := limiterMap(keys)
		return shared(func(string) error {
			tokens := make([]float64, 0, keys)
			for _, l := range limiters {
				tokens = append(tokens, l.Tokens())
			}
			return covers(len(tokens), keys)
		})
	}},
	{"Stats", func(tb testing.TB, keys int) system {
		budget := usedBudget(tb, keys)
		return shared(func(string) error { return covers(len(budget.Stats()), keys) })
	}},
}

// update changes the rule for every host, and restates so many others beside it.
func update(name string, others int) subject {
	return subject{name, func(tb testing.TB, keys int) system {
		budget := usedBudget(tb, keys)
		return func() operation {
			rules := append(everyHost(throttle.TokenBucket), hostRules(others)...)
			return alternating(func(n int) error {
				rules[0].Limits[0].N = n
				return budget.Update(rules)
			})()
		}
	}}
}

// alternating sets two rates by turns, so that each call is a change.
func alternating(set func(n int) error) system {
	return func() operation {
		turn := 0
		return func(string) error {
			turn ^= 1
			return set(plenty - turn)
		}
	}
}

// usedBudget returns a budget that holds a token bucket for each key.
func usedBudget(tb testing.TB, keys int) *throttle.Budget {
	budget := newBudget(tb, throttle.Config{Rules: everyHost(throttle.TokenBucket)})
	warm(tb, keys, shared(func(key string) error { return budget.Wait(context.Background(), key) }))
	return budget
}

func hostRules(n int) []throttle.Rule {
	rules := make([]throttle.Rule, n)
	for i := range rules {
		rules[i] = throttle.Rule{Host: keyName(i), Limits: roomy(throttle.TokenBucket)}
	}
	return rules
}

func limiterMap(keys int) map[string]*rate.Limiter {
	limiters := make(map[string]*rate.Limiter, keys)
	for i := range keys {
		limiters[keyName(i)] = newLimiter()
	}
	return limiters
}

func allowed(ok bool) error {
	if !ok {
		return errors.New("the call was refused")
	}
	return nil
}

func covers(got, keys int) error {
	if got < keys {
		return fmt.Errorf("got %d entries for %d keys", got, keys)
	}
	return nil
}
