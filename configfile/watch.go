package configfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/throttle/throttle"
)

// A Reload is the outcome of a change to a watched file.
type Reload struct {
	// File is what is in force now: the last good file, if Err is set. Do not change its rules.
	File
	// Dropped names the rules that the change removed, or left with fewer limits.
	Dropped []string
	// Err says why the change was refused. It is an [*Error] unless the file could not be read.
	Err error
}

const (
	defaultSettle = 200 * time.Millisecond
	defaultPoll   = 5 * time.Second
)

// Watch replaces the rules of budget with those in the file at path, and does so again each time
// the file changes. It returns once the first rules are in force, which takes Config.Settle, or
// with the error that kept them out.
//
// From then on a file that is missing, invalid, older or half-written changes nothing, and is
// reported once to Config.OnReload. Calling stop ends the watch and leaves the rules as they are.
// It waits for OnReload, which therefore must not call it.
func Watch(path string, budget *throttle.Budget, config Config) (stop func(), err error) {
	if budget == nil {
		return nil, errors.New("configfile: the budget is nil")
	}
	if config.Settle < 0 || config.Poll < 0 {
		return nil, errors.New("configfile: Settle and Poll must not be negative")
	}
	config.Settle, config.Poll = cmp.Or(config.Settle, defaultSettle), cmp.Or(config.Poll, defaultPoll)
	if path, err = filepath.Abs(path); err != nil { // the program may change its directory
		return nil, fmt.Errorf("configfile: %w", err)
	}
	n, err := newNotifier(path)
	if err != nil {
		return nil, fmt.Errorf("configfile: watching %s: %w", path, err)
	}
	w := &watch{Config: config, path: path, budget: budget, follow: n.follow}
	if w.OnReload == nil {
		w.OnReload = w.log
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(n.run)
	stop = func() {
		cancel()
		_ = n.watcher.Close()
		running.Wait()
	}
	if err := w.apply(w.settle(ctx)).Err; err != nil {
		stop()
		return nil, err
	}
	running.Go(func() { w.run(ctx, n.hints) })
	return stop, nil
}

type watch struct {
	Config
	path    string
	budget  *throttle.Budget
	follow  func()
	judged  snapshot // what was last applied or refused
	inForce document
}

// A snapshot is the result of reading the file.
type snapshot struct {
	data []byte
	err  error
}

func (s snapshot) equal(t snapshot) bool {
	return bytes.Equal(s.data, t.data) && fmt.Sprint(s.err) == fmt.Sprint(t.err)
}

func (w *watch) run(ctx context.Context, hints <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hints:
		case <-time.After(w.Poll):
		}
		if s := w.settle(ctx); ctx.Err() == nil && !s.equal(w.judged) {
			w.OnReload(w.apply(s))
		}
	}
}

// look renews the watches before it reads, so that no change falls between the two.
func (w *watch) look() snapshot {
	w.follow()
	data, err := read(w.path)
	return snapshot{data, err}
}

// settle returns the file once it has stayed the same for Settle. It goes by content, not events,
// so a busy neighbour such as a log neither delays a reload nor causes a read for each write.
func (w *watch) settle(ctx context.Context) snapshot {
	for s := w.look(); ; {
		select {
		case <-ctx.Done():
			return s
		case <-time.After(w.Settle):
		}
		before := s
		if s = w.look(); s.equal(before) {
			return s
		}
	}
}

func (w *watch) apply(s snapshot) Reload {
	w.judged = s
	dropped, err := w.update(s)
	return Reload{File: w.inForce.File, Dropped: dropped, Err: inFile(w.path, err)}
}

func (w *watch) update(s snapshot) (dropped []string, err error) {
	if s.err != nil {
		return nil, s.err
	}
	doc, err := parse(s.data, w.By)
	if err != nil {
		return nil, err
	}
	if dropped, err = doc.replace(&w.inForce); err != nil {
		return nil, err
	}
	if err := w.budget.Update(doc.Rules); err != nil {
		return nil, &Error{Err: err}
	}
	w.inForce = doc
	return dropped, nil
}

func (w *watch) log(r Reload) {
	if r.Err != nil {
		slog.Error("rate limits not reloaded; the last good ones stay", "error", r.Err)
	} else if len(r.Dropped) > 0 {
		slog.Warn("rate limits dropped by a reload", "path", w.path, "rules", r.Dropped)
	}
}
