package metric

import (
	"maps"
	"time"

	"github.com/throttle/throttle/internal/safetext"
)

// This file decides which hosts have a label of their own. The first to come do, until a far
// busier one takes the place of the quietest. Each new name is a new set of series for the backend
// to store, so names change reluctantly.

const (
	// MaxHosts is how many hosts are named at once.
	MaxHosts = 50
	// Other labels whatever has no name of its own.
	Other = "(other)"

	maxRivals      = 1024
	challengeEvery = 16 // a rival's events between its tries for a name
	challengeLead  = 2  // how many times busier than the quietest named host it must be
	halfLife       = 10 * time.Minute
	renameEvery    = time.Minute // after a burst of MaxHosts
)

// label returns the label under which a host is counted now.
func (r *Recorder) label(host string) string {
	if host = safetext.Name(host); (*r.named.Load())[host] != nil {
		return host
	}
	return Other
}

// tally returns where one more event of a host is to be counted.
func (r *Recorder) tally(host string) *tally {
	t := (*r.named.Load())[host]
	if t == nil {
		t = r.contend(safetext.Name(host))
	}
	t.score.Add(1)
	return t
}

// contend gives a host a name if there is room or it has earned one.
func (r *Recorder) contend(host string) *tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	named := *r.named.Load()
	switch {
	case named[host] != nil:
		return named[host]
	case host == Other:
		return &r.other
	case len(named) < MaxHosts:
		return r.name(host, maps.Clone(named))
	}

	score := r.rival(host)
	if score == 0 || score%challengeEvery != 0 {
		return &r.other
	}
	now := time.Now()
	r.fade(now)
	loser, least := quietest(named)
	if r.rivals[host] <= challengeLead*least || !r.renames.AllowN(now, 1) {
		return &r.other
	}
	r.other.inherit(named[loser])
	named = maps.Clone(named)
	delete(named, loser)
	return r.name(host, named)
}

// name adds host to a copy of the named hosts, and puts that in force.
func (r *Recorder) name(host string, named map[string]*tally) *tally {
	t := new(tally)
	t.score.Store(r.rivals[host])
	delete(r.rivals, host)
	named[host] = t
	r.named.Store(&named)
	return t
}

// rival counts an event of a host that has no name, and returns its score. This is the Misra-Gries
// summary: it keeps every host that has more than one in maxRivals of these events.
func (r *Recorder) rival(host string) uint64 {
	if r.rivals[host] == 0 && len(r.rivals) == maxRivals {
		r.lowerRivals(func(score uint64) uint64 { return score - 1 })
		return 0
	}
	r.rivals[host]++
	return r.rivals[host]
}

// fade halves all scores for each halfLife that has passed.
func (r *Recorder) fade(now time.Time) {
	halvings := now.Sub(r.faded) / halfLife
	if halvings <= 0 {
		return
	}
	r.faded = now
	r.lowerRivals(func(score uint64) uint64 { return score >> halvings })
	for _, t := range *r.named.Load() {
		t.score.Store(t.score.Load() >> halvings)
	}
}

func (r *Recorder) lowerRivals(lower func(uint64) uint64) {
	for host, score := range r.rivals {
		if r.rivals[host] = lower(score); r.rivals[host] == 0 {
			delete(r.rivals, host)
		}
	}
}

func quietest(named map[string]*tally) (host string, score uint64) {
	score = ^uint64(0)
	for h, t := range named {
		if s := t.score.Load(); s < score {
			host, score = h, s
		}
	}
	return host, score
}

// inherit takes over what was counted for a host but never read. To take all of its counts would
// show as a burst of traffic, and to take none would lose some.
func (t *tally) inherit(from *tally) {
	for i := range t.cells {
		t.cells[i].Add(from.cells[i].Load() - from.shown[i])
	}
}
