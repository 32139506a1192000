package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/throttle/throttle/internal/hostname"
	"github.com/throttle/throttle/internal/limit"
)

// A rule is a valid Rule, ready for matching. It never changes.
type rule struct {
	id          string
	label       string // what tells its counter from the host's others; "" for the plain host rule
	route       *pattern
	by          func(*http.Request) string
	specs       []limit.Spec
	maxInFlight int
	maxQueue    int // of its leaky buckets; 0 if it has none
	ignoreCost  bool
	since       limit.Time // when these limits came into force
	version     int        // of its rule set
	changes     []change   // its last few, for a counter that has been idle through them
}

type change struct {
	version int
	specs   []limit.Spec
	since   limit.Time
}

const maxChanges = 16

// A ruleSet is the rules in force between two updates.
type ruleSet struct {
	byHost  hostname.Index[*rule]
	byID    map[string]*rule
	version int
}

func compileRules(rules []Rule, old *ruleSet, now limit.Time) (*ruleSet, error) {
	set := &ruleSet{byHost: hostname.Index[*rule]{}, byID: make(map[string]*rule, len(rules)), version: old.version + 1}
	for i, r := range rules {
		if err := set.add(r, old, now); err != nil {
			return nil, fmt.Errorf("throttle: Rules[%d] %q: %w", i, r.identity(), err)
		}
	}
	return set, nil
}

func (r *Rule) identity() string {
	if r.Name != "" {
		return r.Name
	}
	host, err := hostname.Pattern(r.Host)
	if err != nil { // a URL given by mistake may hold a secret
		host = "(bad host)"
	}
	return strings.TrimSpace(cmp.Or(host, "*") + " " + r.Route)
}

func (s *ruleSet) add(r Rule, old *ruleSet, now limit.Time) error {
	host, err := hostname.Pattern(r.Host)
	if err != nil {
		return fmt.Errorf("Host: %w", err)
	}
	specs, err := specsOf(r.Limits)
	switch {
	case err != nil:
		return err
	case r.MaxInFlight < 0:
		return notNegative("MaxInFlight", r.MaxInFlight)
	case len(specs) == 0 && r.MaxInFlight == 0:
		return errors.New("Limits is empty and MaxInFlight is 0, so the rule limits nothing")
	case r.By != nil && r.Name == "":
		return errors.New("Name is required with By")
	case s.byID[r.identity()] != nil:
		return errors.New("Name must tell it from an earlier rule")
	}

	c := newRule(r.identity(), change{s.version, specs, now})
	c.by, c.maxInFlight, c.ignoreCost = r.By, r.MaxInFlight, r.IgnoreCost
	if c.label = r.Name; c.label == "" {
		c.label = r.Route
	}
	if r.Route != "" {
		if c.route, err = newPattern(r.Route); err != nil {
			return fmt.Errorf("Route: %w", err)
		}
	}
	if before := old.byID[c.id]; before != nil && slices.Equal(before.specs, specs) {
		c.since, c.changes = before.since, before.changes
	} else if before != nil {
		c.changes = slices.Concat(before.changes[max(0, len(before.changes)+1-maxChanges):], c.changes)
	}
	s.byID[c.id] = c
	s.byHost.Add(host, c)
	return nil
}

func newRule(id string, c change) *rule {
	r := &rule{id: id, specs: c.specs, since: c.since, version: c.version, changes: []change{c}}
	for _, spec := range c.specs {
		if spec.Algorithm == limit.LeakyBucket && spec.Burst > 0 && (r.maxQueue == 0 || spec.Burst < r.maxQueue) {
			r.maxQueue = spec.Burst
		}
	}
	return r
}
