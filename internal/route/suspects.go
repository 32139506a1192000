package route

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// Suspects tells a URL or route that is always rejected from a limit on the whole host. The sign is
// that it is rejected again after others have been accepted, and is never accepted itself.
type Suspects struct {
	list [16]suspect
	next uint8
}

type suspect struct {
	id      uint64
	expires limit.Time
	strikes uint8
	alibi   bool // another has been accepted since its last strike
}

// Blame is how far a URL or route is at fault for its rejections.
type Blame uint8

// The degrees of blame.
const (
	Clear Blame = iota
	Suspected
	Blamed
)

// A URL is blamed on its second strike. A whole route takes more, since under a real limit each
// route is rejected often.
const (
	urlStrikes   = 2
	routeStrikes = 3

	// Strikes are forgotten this long after the last one's pause.
	keepStrikes = 10 * time.Minute
)

// Rejected records a rejection whose pause lasts until the given time, and returns what Of does.
func (s *Suspects) Rejected(url, route uint64, now, until limit.Time) (Blame, uint64) {
	s.strike(url, now, until)
	s.strike(route, now, until)
	return s.Of(url, route, now)
}

// Of returns the blame of a request, and which of its two ids bears it.
func (s *Suspects) Of(url, route uint64, now limit.Time) (Blame, uint64) {
	var byURL, byRoute uint8
	for _, e := range s.list {
		if e.id == url && now < e.expires {
			byURL = e.strikes
		} else if e.id == route && now < e.expires {
			byRoute = e.strikes
		}
	}
	switch {
	case byRoute >= routeStrikes:
		return Blamed, route
	case byURL >= urlStrikes:
		return Blamed, url
	case byRoute > 1:
		return Suspected, route
	}
	return Clear, 0
}

func (s *Suspects) strike(id uint64, now, until limit.Time) {
	weakest := int(s.next) % len(s.list)
	for i := range s.list {
		e := &s.list[i]
		if now >= e.expires {
			*e = suspect{}
		}
		if e.id == id {
			if e.expires = until + keepStrikes; e.alibi {
				e.strikes, e.alibi = min(e.strikes+1, routeStrikes), false
			}
			return
		}
		if e.strikes < s.list[weakest].strikes {
			weakest = i
		}
	}
	s.list[weakest] = suspect{id: id, expires: until + keepStrikes, strikes: 1}
	s.next++
}

// Accepted clears a URL and its route, and reports whether any suspect is left.
func (s *Suspects) Accepted(url, route uint64) (some bool) {
	for i := range s.list {
		if e := &s.list[i]; e.id == url || e.id == route {
			*e = suspect{}
		} else if e.strikes > 0 {
			e.alibi, some = true, true
		}
	}
	return some
}
