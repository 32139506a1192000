package limit

// A Set is limiters that apply together.
type Set []Limiter

// Ready returns when all of them have room for cost, if ahead units go first.
func (s Set) Ready(now Time, ahead, cost int) Time {
	until := now
	for i := range s {
		until = max(until, s[i].Ready(now, ahead, cost))
	}
	return until
}

// Settle corrects, in each, the cost of a request that was admitted at taken.
func (s Set) Settle(now, taken Time, extra int) {
	for i := range s {
		s[i].Settle(now, taken, extra)
	}
}

// Full reports whether each has all its units back.
func (s Set) Full(now Time) bool {
	for i := range s {
		if s[i].Level(now).Full > now {
			return false
		}
	}
	return true
}
