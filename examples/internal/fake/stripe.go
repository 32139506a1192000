package fake

import (
	"net/http"

	"golang.org/x/time/rate"
)

// One request in so many meets each mishap.
const (
	lockedEvery = 30
	lostEvery   = 40
)

// Stripe takes payments. Like the real one it reports no quota, and stores each result under its
// Idempotency-Key. Now and then an object is locked, or a gateway fails after the payment is made.
type Stripe struct {
	Server
	admitted, locked, lost int
	results                map[string]object // by Idempotency-Key
	payments               map[string]int    // by description
}

// NewStripe starts a Stripe that allows perSecond requests a second.
func NewStripe(perSecond int) *Stripe {
	s := &Stripe{results: map[string]object{}, payments: map[string]int{}}
	limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	s.start(func(req *http.Request, h http.Header) reply {
		if !limiter.Allow() {
			h.Set("Stripe-Rate-Limited-Reason", "global-rate")
			return stripeError(http.StatusTooManyRequests, "rate_limit")
		}
		return s.pay(req)
	})
	return s
}

func (s *Stripe) pay(req *http.Request) reply {
	key := req.Header.Get("Idempotency-Key")
	if result, ok := s.results[key]; ok && key != "" {
		return reply{status: http.StatusOK, body: result}
	}
	if s.admitted++; s.admitted%lockedEvery == 0 {
		s.locked++
		return stripeError(http.StatusTooManyRequests, "lock_timeout")
	}
	order := req.FormValue("description")
	s.payments[order]++
	s.results[key] = object{"object": "payment_intent", "description": order}
	if s.admitted%lostEvery == 0 {
		s.lost++
		return reply{status: http.StatusBadGateway, body: "bad gateway"}
	}
	return reply{status: http.StatusOK, body: s.results[key]}
}

func stripeError(status int, code string) reply {
	return reply{status: status, body: object{"error": object{"code": code}}}
}

// A Ledger is what happened at Stripe.
type Ledger struct {
	Paid, PaidTwice    int // orders
	Locked, LostAnswer int // requests
}

// Ledger returns what has happened so far.
func (s *Stripe) Ledger() Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := Ledger{Paid: len(s.payments), Locked: s.locked, LostAnswer: s.lost}
	for _, times := range s.payments {
		if times > 1 {
			l.PaidTwice++
		}
	}
	return l
}
