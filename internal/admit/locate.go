package admit

import (
	"cmp"
	"strings"

	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/scope"
)

// holdQuotas holds the quota of the request's account, and the separate one that it is expected to
// draw on.
func (t *Ticket) holdQuotas(now limit.Time, r *Request) {
	c, h := t.controller, t.host
	t.account = c.accountQuota(now, h, r)
	t.holdQuota(now, t.account)
	if r.HTTP != nil {
		expected := h.scope.Expect(now, &t.account.history, &r.Request)
		t.bequeath(now, r)
		t.separate = c.separateQuota(now, t.account, expected, &r.Request)
		t.holdQuota(now, t.separate)
	}
}

// accountQuota returns the quota of the request's credential.
func (c *Controller) accountQuota(now limit.Time, h *host, r *Request) *quota {
	commonHold := func() scope.Hold {
		deadline, _ := r.deadline(now, 0)
		until := h.common.state.Held(now)
		return scope.Hold{Wait: until.Sub(now), Fatal: until > deadline}
	}
	q := h.quotas[r.Credential]
	if q == nil && r.Credential != 0 && !h.scope.Pools(now, &r.Request, commonHold) {
		q = c.quota(now, h, r.Credential, func() string { return r.AccountName(h.name()) })
	}
	r.Pooled = q == nil
	return cmp.Or(q, &h.common)
}

// separateQuota returns one of an account's separate quotas. It returns nil if the key names none,
// or there is no room.
func (c *Controller) separateQuota(now limit.Time, account *quota, k scope.Key, r *scope.Request) *quota {
	if !k.Separate() {
		return nil
	}
	q := c.quota(now, account.host, k.ID(account.id), func() string { return k.Name(account.Name, r) })
	if q != nil && !q.which.Separate() {
		q.which = scope.Key{Label: strings.Clone(k.Label), Part: k.Part}
	}
	return q
}

// locate returns the separate quota that a request turned out to draw on, or nil, and whether a
// rejection concerns that alone.
func (t *Ticket) locate(now limit.Time, r *Request, reply *Reply) (actual *quota, local bool) {
	if r.HTTP == nil {
		return nil, false
	}
	h, expected, test := t.host, cmp.Or(t.separate, t.account).which, t.isTest()
	f := h.scope.Observe(&t.account.history, &r.Request, expected, &scope.Reply{
		Sent: t.waiter.Booked, Received: now,
		Accepted: reply.Kind == adapt.Accepted, Rejected: reply.refused(), Shed: reply.Kind == adapt.Shed,
		Succeeded: reply.Succeeded, Local: reply.Local, Test: test, Pause: reply.Pause, Reading: reply.Reading,
	})
	if test {
		t.account.closeBypass()
	}
	if f.Regroup {
		h.queue.Retire(&t.account.Line)
	}
	if f.Unpooled {
		h.queue.Retire(&h.common.Line)
	}
	t.bequeath(now, r)
	if f.Key == expected {
		return t.separate, f.Local
	}
	return t.controller.separateQuota(now, t.account, f.Key, &r.Request), f.Local
}

// bequeath starts the account's quota afresh if what it has learned belongs to a separate one.
// That takes over its hold, and learns the rest again from its own requests.
func (t *Ticket) bequeath(now limit.Time, r *Request) {
	q := t.account
	heir := t.controller.separateQuota(now, q, q.history.Heir(), &r.Request)
	if heir == nil {
		return
	}
	until := q.state.Held(now)
	for _, report := range q.state.Reports(now) { // Held hopes for news from the requests in flight
		if report.Remaining < 1 {
			until = max(until, report.Reset)
		}
	}
	if until > now {
		heir.state.Pause(until)
		heir.noteHold(now)
	}
	q.state.Restart()
	q.banEnds, q.told = 0, 0
	heir.trial, q.trial = q.trial, trial{}
	q.era++
	if q.shared != nil {
		q.shared.Disown(now)
	}
	q.closeBypass()
	t.host.queue.Retire(&q.Line)
}
