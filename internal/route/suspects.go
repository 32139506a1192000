package route

// Suspects tells a URL that is always rejected from a limit on the whole host. The sign is that it
// is rejected again after other URLs have been accepted, and is never accepted itself.
type Suspects struct {
	list [16]suspect
	next uint8
}

type suspect struct {
	id      uint64
	strikes uint8
	alibi   bool // another URL has been accepted since its last strike
}

// A URL is blamed on its second strike. A whole route takes more, since under a real limit each
// route is rejected often.
const (
	urlStrikes   = 2
	routeStrikes = 4
)

// Rejected records a rejection, and reports whether the URL or its route is to blame.
func (s *Suspects) Rejected(url, route uint64) bool {
	byURL, byRoute := s.strike(url), s.strike(route)
	return byURL >= urlStrikes || byRoute >= routeStrikes
}

func (s *Suspects) strike(id uint64) uint8 {
	weakest := int(s.next) % len(s.list)
	for i := range s.list {
		e := &s.list[i]
		if e.id == id {
			if e.alibi {
				e.strikes, e.alibi = min(e.strikes+1, routeStrikes), false
			}
			return e.strikes
		}
		if e.strikes < s.list[weakest].strikes {
			weakest = i
		}
	}
	s.list[weakest] = suspect{id: id, strikes: 1}
	s.next++
	return 1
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
