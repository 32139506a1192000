package slogthrottle

import (
	"maps"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/safetext"
)

const (
	repeatAfter = time.Minute
	longWait    = 10 * time.Second // from here on a wait looks like a hang, so it is never left out
	maxTopics   = 1024
	sweepEvery  = time.Second
)

// A subject is a kind of news. A line on one never silences another.
type subject uint8

const (
	stopped subject = iota // by the provider
	waiting
	faulted
	refused
	learned
	failed
)

type topic struct {
	subject subject
	name    string
}

// A silence says when a topic may next have a line on a long wait, and when any line.
type silence struct{ long, all time.Time }

// quiet remembers what has been logged lately. Its zero value is ready for use.
type quiet struct {
	mu     sync.Mutex
	topics map[topic]silence
	swept  time.Time
}

// due reports whether a line on a wait of the given length is due, and if so takes it as written.
func (q *quiet) due(about subject, name string, wait time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, t := time.Now(), topic{about, safetext.Name(name)}
	s, known := q.topics[t]
	if !known && !q.makeRoom(now) {
		t.name = "" // all that find no room share one topic
		s = q.topics[t]
	}
	if now.Before(s.long) || wait < longWait && now.Before(s.all) {
		return false
	}
	if s.all = now.Add(max(wait, repeatAfter)); wait >= longWait {
		s.long = now.Add(wait)
	}
	if q.topics == nil {
		q.topics = map[topic]silence{}
	}
	q.topics[t] = s
	return true
}

func (q *quiet) makeRoom(now time.Time) bool {
	if len(q.topics) >= maxTopics && now.Sub(q.swept) >= sweepEvery {
		q.swept = now
		maps.DeleteFunc(q.topics, func(_ topic, s silence) bool { return !now.Before(s.all) })
	}
	return len(q.topics) < maxTopics
}
