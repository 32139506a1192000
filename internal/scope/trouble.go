package scope

import (
	"math"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// trouble works out whether an account's rejections all fall on one group of its requests.
//
// It is a bet against their sharing one limit. Under such a limit a rejection falls on whichever
// request comes, so on a group with one request in n it falls one time in n. Each group stakes most
// of its odds on the next rejection, and is paid n to 1 if it is hit, with n read off the requests
// that went before. The bet is fair, so chance multiplies the odds by x at most one time in x.
// A burst of one route wins nothing, since no others went between. Each form of rejection has a
// bet of its own, so that stray 503s do not hide a limit that answers 429.
type trouble struct {
	suspects [16]suspect
	losses   [forms]int // of a group that has never been hit
	apart    []suspect  // those that have a quota of their own, the oldest first

	// The rejections since the last split.
	rejections int
	calls      int        // whose first attempt was one of them
	shared     groups     // those that all belong to, or all of the last long pause; others are 0
	paused     limit.Time // the end of the last long pause
	expires    limit.Time
}

type suspect struct {
	id      uint64
	form    form
	odds    float64
	expires limit.Time // of one that is apart
}

// A form is what a rejection looks like.
type form uint8

const (
	timed form = 1 << iota // it states a pause
	shed                   // it is a 503
	forms
)

func formOf(reply *Reply) (f form) {
	if reply.Pause > 0 {
		f |= timed
	}
	if reply.Shed {
		f |= shed
	}
	return f
}

const (
	stake = 0.75
	// proven odds set a group apart. That takes three rejections of a rare group, and about eight of
	// one that has a third of the requests.
	proven = 512
	// leastOdds lets a group that has long shared a limit still show trouble of its own.
	leastOdds = 1.0 / 64

	// Trouble is forgotten this long after the pause of its last rejection.
	keepTrouble = time.Hour
	maxApart    = 32
)

// win pays a group whose request was rejected.
func (s *suspect) win(gap int) { s.odds = min(s.odds*(1+stake*float64(gap)), proven) }

// lose charges a group for so many rejections of requests outside it.
func (s *suspect) lose(times int) { s.odds = max(s.odds*math.Pow(1-stake, float64(times)), leastOdds) }

// apartOf returns the narrowest group of r's that has a quota of its own, or nil. T may be nil.
func (t *trouble) apartOf(now limit.Time, r *Request) *suspect {
	if t == nil {
		return nil
	}
	for _, id := range r.groups {
		for i := range t.apart {
			if g := &t.apart[i]; g.id == id && now < g.expires {
				return g
			}
		}
	}
	return nil
}

// blame takes in a rejection, and reports whether it begins a long pause of the account.
func (a *Account) blame(r *Request, reply *Reply) (began bool) {
	now := reply.Received
	if a.trouble == nil || now >= a.trouble.expires {
		a.trouble = new(trouble)
	}
	t, expires := a.trouble, now.Add(reply.Pause+keepTrouble)
	t.expires = max(t.expires, expires)
	if g := t.apartOf(now, r); g != nil {
		g.win(r.gap(slices.Index(r.groups[:], g.id)))
		g.expires = max(g.expires, expires)
		return false
	}

	began = t.note(r, reply)
	f := formOf(reply)
	t.chargeOthers(r, f)
	for width, id := range r.groups {
		s := t.suspect(id, f)
		if s.win(r.gap(width)); s.odds >= proven {
			a.setApart(*s, width)
			return false
		}
	}
	t.losses[f]++
	return began
}

// note keeps track of what the rejections have in common, and reports whether a long pause begins.
func (t *trouble) note(r *Request, reply *Reply) (began bool) {
	if reply.Pause > rounding {
		began = reply.Received >= t.paused
		t.paused = max(t.paused, reply.Sent.Add(reply.Pause))
	}
	if began && t.shared[byRoute] != r.groups[byRoute] { // the earlier ones say nothing of this route
		t.rejections, t.calls = 0, 0
	}
	if began || t.rejections == 0 {
		t.shared = r.groups
	}
	for width, id := range r.groups {
		if t.shared[width] != id {
			t.shared[width] = 0
		}
	}
	t.rejections++
	if r.Retries == 0 {
		t.calls++
	}
	return began
}

// chargeOthers charges the groups that r is not in. One that was set apart before it was proven
// returns to the account once it has lost all that it had won.
func (t *trouble) chargeOthers(r *Request, f form) {
	for i := range t.suspects {
		if s := &t.suspects[i]; s.id != 0 && s.form == f && !slices.Contains(r.groups[:], s.id) {
			s.lose(1)
		}
	}
	for i := range t.apart {
		if g := &t.apart[i]; g.form == f && g.odds < proven {
			g.lose(1)
		}
	}
	t.apart = slices.DeleteFunc(t.apart, func(g suspect) bool { return g.odds < 1 })
}

// suspect finds a group, or puts it in the place of the least likely one.
func (t *trouble) suspect(id uint64, f form) *suspect {
	weakest := &t.suspects[0]
	for i := range t.suspects {
		s := &t.suspects[i]
		if s.id == id && s.form == f {
			return s
		}
		if s.odds < weakest.odds {
			weakest = s
		}
	}
	*weakest = suspect{id: id, form: f, odds: 1}
	weakest.lose(t.losses[f])
	return weakest
}

// setApart gives a group a quota of its own, which inherits the account's hold.
func (a *Account) setApart(g suspect, width int) {
	t := a.trouble
	if len(t.apart) == maxApart {
		t.apart = slices.Delete(t.apart, 0, 1)
	}
	g.expires = t.expires
	t.apart = append(t.apart, g)
	t.rejections, t.calls, t.shared, t.paused = 0, 0, groups{}, 0
	if width != byURL { // one URL may be only the first of its route to be found out
		clear(t.suspects[:])
		clear(t.losses[:])
	}
	a.heir = Key{rejected, g.id}
}
