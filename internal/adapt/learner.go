package adapt

import (
	"math"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A learner finds a limit that is not reported, from rejections alone.
//
// Rejections come in episodes. The provider has nothing left at the end of each, so what it accepted
// between two of them, over the time between, is its rate. The learner runs just under that rate
// for long enough to pay for the last episode, then speeds up until it causes the next.
type learner struct {
	plan    plan    // the pace since the last episode
	before  plan    // the pace that led to it
	episode episode // the last one, which may still be going on
	run     run     // what has been sent since
	depth   float64 // about the most that the provider lets through at once
	next    limit.Time

	noise noise
	cap   concurrency
}

// An episode is a run of rejections, and the requests that led up to it.
type episode struct {
	run
	since      limit.Time // the end of the episode before; 0 if there was none
	began, end limit.Time
	blur       time.Duration // how much later than end the provider may have reopened
	stated     time.Duration // how long it said to stay away
	rejections float64
	crowd      float64 // the fewest others in flight beside a rejected request
	rate       float64 // a guess at how fast we were sending
	quickest   time.Duration
}

// A run counts the requests between two episodes.
type run struct {
	accepted float64    // sent and not rejected
	start    limit.Time // when the first was sent
	idled    bool       // the program had a spell with nothing to send

	lapStart limit.Time // the present lap of some depths' worth of requests
	lapFrom  float64
	lapRate  float64 // the rate that the last whole lap proved
}

const (
	forgetAfter = 30 * time.Minute // of silence
	idleGap     = 5 * time.Second
)

func (l *learner) ready(now limit.Time, d limit.Demand, t *traffic) (limit.Time, limit.Reason) {
	if most := l.cap.allowed(l.run.accepted); !d.Blind && most > 0 && float64(t.flying) >= most {
		return t.lastSent + max(probePatience, 4*t.latency), limit.InFlight // unless those requests hang
	}
	return max(now, l.next), limit.Learned
}

// take records a request. It reports false if all that was learned has faded.
func (l *learner) take(now limit.Time, t *traffic) bool {
	run, gap := &l.run, now-max(l.next, l.episode.end, t.lastSent)
	if gap > forgetAfter {
		return false
	}
	if gap > idleGap && t.flying == 0 && (l.plan.rate == 0 || gap.Seconds()*l.plan.rate > 2) {
		run.idled = true
		l.plan.retest(run.accepted, l.depth)
	}
	if run.start == 0 {
		run.start, run.lapStart = now, now
	}
	run.accepted++
	if lap := run.accepted - run.lapFrom; lap > max(16, 5*l.depth) && now > run.lapStart {
		run.lapRate = (lap - l.depth) / (now - run.lapStart).Seconds()
		run.lapStart, run.lapFrom = now, run.accepted
	}
	l.noise.sent()
	l.cap.sent(float64(t.flying))

	pace := l.plan.pace(run.accepted, now-run.start)
	if math.IsInf(pace, 1) {
		l.plan, l.next = plan{}, now
		return l.cap.allowed(run.accepted) > 0 || run.accepted < 10*requestsPerRejection+4*l.depth
	}
	// Workers come back unevenly, so a few unused turns may be made up.
	interval := limit.Seconds(1 / pace)
	l.next = max(l.next, now-min(limit.Seconds(l.depth/8/pace), t.latency/4)) + interval
	return true
}

// A reaction is what a rejection calls for.
type reaction struct {
	ignore bool          // it proves no limit
	rest   time.Duration // the pause, if the provider names none
	gentle bool          // the pace is known, so no request need go alone afterwards
}

func (l *learner) rejected(r *Reply, phase phase, t *traffic) reaction {
	e := &l.episode
	believed := l.noise.rejected(r.Kind == Shed && l.plan.rate == 0 && (e.end == 0 || l.run.accepted > 32))
	switch {
	case phase == straggler && e.end == 0:
		return reaction{ignore: true}
	case phase == straggler:
		e.accepted--
	case phase == again && e.end != 0:
		e.accepted += l.run.accepted - 1
		e.blur = max(0, r.Received-e.end)
	case !believed && r.Pause == 0:
		l.run.accepted--
		return reaction{ignore: true}
	default:
		l.begin(r, t)
	}
	e.rejections++
	e.crowd = min(e.crowd, float64(r.Crowd))
	if phase != straggler {
		l.run, e.end = run{}, r.Received
	}
	if r.Pause > 0 {
		e.end, e.blur = max(e.end, r.Received+r.Pause), 0
		e.stated = e.end - e.began
	}
	l.decide()
	l.next = r.Received

	if l.plan.rate == 0 && l.cap.most == 0 {
		return reaction{rest: shortestPause}
	}
	rest := limit.Seconds(1 / max(l.plan.rate, l.plan.from))
	return reaction{rest: min(rest, longestGuess), gentle: phase != again && r.Pause == 0}
}

// begin starts a new episode.
func (l *learner) begin(r *Reply, t *traffic) {
	last := l.episode
	l.noise.weigh(&last, l.before)
	l.cap.begin(&last, r, l.run.accepted)
	l.before = l.plan
	l.episode = episode{
		run: l.run, since: last.end, began: r.Received, crowd: float64(r.Crowd), quickest: r.latency(),
		rate: float64(r.Crowd+1) / max(t.latency, r.latency(), time.Microsecond).Seconds(),
	}
	if l.episode.accepted--; last.end == 0 {
		l.episode.accepted = float64(t.accepted + t.flying)
	}
}

// decide sets the plan from the episode so far. It is called again as more of it becomes known.
func (l *learner) decide() {
	e := &l.episode
	if e.since == 0 {
		l.depth = max(1, e.accepted)
	} else if e.end-e.began > e.began-e.start { // spent in a rush, then closed for longer
		l.depth = max(l.depth, e.accepted)
	}
	switch {
	case l.cap.decide(e):
		l.plan = reopening(e, true)
	case l.noise.proven(e, l.before):
		l.plan = reopening(e, true)
		l.plan.from = max(l.plan.from, l.noise.from)
	case e.since == 0 || l.before.rate == 0 && (e.idled || !l.noise.dense()):
		l.plan = reopening(e, e.rejections == 1)
	default:
		l.plan = measured(e, l.before, l.depth)
	}
}

func (l *learner) limits() (rate float64, concurrency int) {
	return l.plan.rate, int(l.cap.allowed(l.run.accepted))
}
