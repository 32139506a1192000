package throttle

import (
	"math"

	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/route"
)

// A quota holds what replies have taught about one account at one host, or about one of that
// account's separate quotas.
type quota struct {
	key
	id    uint64
	state adapt.State
	meter limit.Meter

	separate  bool   // it is one of an account's separate quotas
	label     string // the provider's name for that one, or ours
	partition uint64
	lastScope *quota // of an account, the separate quota that it last used
	evicted   bool
	lastPath  string // of the last reply that reported a quota
	calls     uint8  // counts up to 2, to tell a credential's first call

	refusing limit.Time // calls held past this time fail, because a hold was beyond MaxPause
	suspects *route.Suspects
	told     float32      // the learned limit that observers last heard of
	shared   *sharedPause // see sharing
}

// Ready implements queue.Gate.
func (q *quota) Ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	until, reason := q.ready(now, d)
	if s := q.sharing(); s != nil {
		return s.ready(now, until, reason)
	}
	return until, reason
}

// ready answers from what this process knows.
func (q *quota) ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	if q.refusing != 0 && now >= q.refusing {
		q.refusing = 0
		q.state.Forget(now)
	}
	until, reason := q.state.Ready(now, d)
	if until > now && reason.Certain() {
		// A quota need not be spent to be too low for this demand, so no reply may have shown this.
		q.refuseIfTooLong(now, until-now, limit.Never)
		if q.refusing != 0 && until > q.refusing {
			return limit.Never, limit.Paused
		}
	}
	return until, reason
}

// refuseIfTooLong makes calls fail if held is beyond MaxPause. One asks again after MaxPause, or
// after keep if that is sooner.
func (q *quota) refuseIfTooLong(now, held, keep limit.Time) {
	if maxPause := q.owner.budget.config.MaxPause; held > maxPause && q.refusing == 0 {
		q.refusing = now + min(keep, maxPause)
	}
}

// Take implements queue.Gate.
func (q *quota) Take(now limit.Time, d limit.Demand) limit.Mark {
	q.meter.Add(now, 1)
	if !d.Blind { // a cheaper request is going, and its reply will bring news
		q.refusing = 0
	}
	return q.state.Take(now, d)
}

func (q *quota) restful(now limit.Time) bool {
	until, reason := q.ready(now, limit.Demand{Cost: 1})
	return until <= now || !reason.Certain()
}

func (q *quota) forget() {
	q.evicted, q.lastScope = true, nil
	delete(q.owner.quotas, q.id)
	if q.owner.recent == q {
		q.owner.recent = nil
	}
}

// quota finds or adds one of h's quotas. It returns nil if there is no room.
func (h *host) quota(now limit.Time, id uint64, name func() string) *quota {
	q := h.quotas[id]
	if q != nil {
		return q
	}
	h.budget.keys.add(now, h, func() evictable {
		q = &quota{id: id}
		q.init(q, h, name())
		q.used = now
		if h.quotas == nil {
			h.quotas = map[uint64]*quota{}
		}
		h.quotas[id] = q
		return q
	})
	return q
}

// account returns the quota of the request's credential.
func (h *host) account(now limit.Time, r *request) *quota {
	if r.credential == 0 {
		return &h.common
	}
	if h.recent != nil && h.recent.id == r.credential {
		return h.recent
	}
	if h.quotas[r.credential] == nil && h.strangers.pools(now, r) {
		return &h.common
	}
	if h.recent = h.quota(now, r.credential, func() string { return h.name() + "#" + r.credentialDigest() }); h.recent == nil {
		return &h.common
	}
	return h.recent
}

// claimQuotas adds the request's account to t and, last, the separate quota that it draws on, if any.
func (t *ticket) claimQuotas(now limit.Time, r *request) {
	account := t.host.account(now, r)
	if r.blind() && account == &t.host.common && account.state.Blank() && t.host.budget.config.Store == nil {
		return // it has nothing to say, unless the request comes to wait: see join
	}
	t.pin(now, &account.key)
	if r.blind() {
		return
	}
	if r.retries == 0 && !r.placed() {
		if account.calls = min(account.calls+1, 2); account.calls == 2 && account != &t.host.common {
			t.host.strangers.reused = now
		}
	}
	if scope := t.host.expectedScope(now, account, r); scope != nil {
		t.pin(now, &scope.key)
	}
}

// A lesson is what a reply changed.
type lesson struct {
	host, key string
	pause     limit.Time // the length of the pause that it began
	held      limit.Time // how long its quota is certain to hold a retry
	sheds     bool       // 503s from this host may be a rate limit
	learned   *Event
}

// learn takes in the reply to an admitted request. The host is locked.
func (t *ticket) learn(now limit.Time, r *request, v *verdict, l *lesson) {
	h := t.host
	account, accountMark, scope, scopeMark := t.quotas()
	reply := adapt.Reply{
		Mark: accountMark, Sent: t.Booked, Received: now, Cost: t.Cost, Kind: v.kind, Pause: v.pause,
		Crowded: v.crowded, Alone: r.retries > 0 && h.queue.Len() == 0, Waiting: h.queue.Len(), Reading: &v.reading,
	}
	blame, culprit := account.blame(now, r, v)
	reply.Doubtful = blame == route.Suspected
	if v.kind != adapt.Lost && r.credential != 0 {
		if account == &h.common && v.kind != adapt.Accepted && now < h.strangers.until {
			h.strangers.until = now + strangersKeep
		} else if account.calls == 1 && r.retries == 0 && r.key == "" {
			h.strangers.answered(now, v.kind != adapt.Accepted)
		}
	}

	actual := scope
	if blame == route.Blamed {
		actual, v.local = h.scope(now, account, blamed, culprit, r), true
	} else if scope == nil || scope.label != blamed {
		actual = h.actualScope(now, account, scope, r, &reply)
	}
	if actual == nil && scope == nil {
		account.finish(&reply, false, l)
		return
	}

	// The reading is the separate quota's, and so is a rejection that it explains.
	whole, part := reply, reply
	whole.Informed = reply.Kind == adapt.Accepted && len(v.reading.Quotas()) > 0
	whole.Reading, part.Mark = &noReading, scopeMark
	if reply.Kind != adapt.Accepted && v.local && actual != nil {
		whole.Kind = adapt.Lost
	} else if reply.Kind != adapt.Accepted {
		part.Kind = adapt.Lost
	}
	account.finish(&whole, false, l)
	if actual != nil {
		actual.finish(&part, actual != scope, l)
	}
	if actual != scope && scope != nil {
		scope.abandon(now, t, scopeMark)
	}
}

var noReading header.Reading

// finish tells q of a reply to a request that it admitted or, if overheard, that it should have.
func (q *quota) finish(reply *adapt.Reply, overheard bool, l *lesson) {
	now, paused := reply.Received, q.state.PausedUntil()
	if overheard {
		q.state.Overhear(*reply)
		defer q.Dispatch(now)
	} else {
		q.state.Finish(reply)
	}
	if reply.Kind == adapt.Rejected || reply.Kind == adapt.Shed {
		l.key = q.name
	}
	if until := q.state.PausedUntil(); until > paused && paused <= now {
		l.pause = until - now
	}
	if reply.Kind != adapt.Accepted || reply.Reading.Spent() {
		held := q.state.Held(now) - now
		l.held, l.sheds = max(l.held, held), l.sheds || q.state.Sheds()
		q.refuseIfTooLong(now, held, limit.Never)
		if s := q.sharing(); s != nil {
			s.publish(now, now+held)
		}
	}
	rate, concurrency := q.state.Learned()
	if sum := rate + float64(concurrency); math.Abs(sum-float64(q.told)) > float64(q.told)/20 {
		q.told = float32(sum)
		l.learned = &Event{Host: q.owner.name(), Key: q.name, Reason: reasons[limit.Learned], Rate: rate, Concurrency: concurrency}
	}
}

// quotas returns the claims that claimQuotas added.
func (t *ticket) quotas() (account *quota, accountMark limit.Mark, scope *quota, scopeMark limit.Mark) {
	for _, claim := range t.Claims {
		if q, ok := claim.Line.Gate().(*quota); ok && q.separate {
			scope, scopeMark = q, claim.Mark
		} else if ok {
			account, accountMark = q, claim.Mark
		}
	}
	return account, accountMark, scope, scopeMark
}

// sheds reports whether 503s from t's account may still be a rate limit.
func (t *ticket) sheds() bool {
	t.host.lock()
	defer t.host.unlock()
	account, _, _, _ := t.quotas()
	return account.state.Sheds()
}

// abandonQuotas tells t's quotas that no reply will come.
func (t *ticket) abandonQuotas(now limit.Time) {
	for _, claim := range t.Claims {
		if q, ok := claim.Line.Gate().(*quota); ok {
			q.abandon(now, t, claim.Mark)
		}
	}
}

func (q *quota) abandon(now limit.Time, t *ticket, mark limit.Mark) {
	q.state.Finish(&adapt.Reply{Mark: mark, Sent: t.Booked, Received: now, Cost: t.Cost, Kind: adapt.Lost})
}
