// Package fleet measures what several real processes let through between them. Each is a copy of
// the running program, which must call Serve before anything else.
package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

const jobVariable = "THROTTLE_FLEET_JOB"

// A Job is what each member does: its workers ask for one admission after another.
type Job struct {
	Addrs            []string // of Redis; several mean a Cluster
	Limiter          string   // a name that Serve was given
	Key              string
	PerSecond, Burst int
	Members, Workers int // Workers in each member
	Length           time.Duration
	CountOnly        bool // keep no times

	Start time.Time // set by Start
}

// A Result is what one member did, or all of them.
type Result struct {
	Admitted, Failed int
	Times            []time.Duration // of the admissions since Job.Start, in order
	RoundTrips       int64
	Faults           int64 // those that the limiter reported
}

// A Fleet is a Job under way.
type Fleet struct {
	Job
	members []*exec.Cmd
	outputs []*bytes.Buffer
}

// warmUp gives every member the time to start and connect.
const warmUp = time.Second

// Start starts the members. They are killed if ctx ends.
func Start(ctx context.Context, job Job) (*Fleet, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	job.Start = time.Now().Add(warmUp)
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Job: job}
	for range job.Members {
		cmd, output := exec.CommandContext(ctx, self), new(bytes.Buffer)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(encoded)), output, os.Stderr
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		f.members, f.outputs = append(f.members, cmd), append(f.outputs, output)
	}
	return f, nil
}

// SleepUntil returns when the job has run for d.
func (f *Fleet) SleepUntil(d time.Duration) { time.Sleep(time.Until(f.Start.Add(d))) }

// KillOne kills a member, whose result is lost.
func (f *Fleet) KillOne() error {
	victim := f.members[0]
	f.members, f.outputs = f.members[1:], f.outputs[1:]
	if err := victim.Process.Kill(); err != nil {
		return err
	}
	_ = victim.Wait() // it reports the kill
	return nil
}

// Wait returns the members' results, together and apart.
func (f *Fleet) Wait() (all Result, each []Result, err error) {
	each = make([]Result, len(f.members))
	for i, member := range f.members {
		if err := member.Wait(); err != nil {
			return all, nil, fmt.Errorf("member %d: %w", i, err)
		}
		if err := json.Unmarshal(f.outputs[i].Bytes(), &each[i]); err != nil {
			return all, nil, fmt.Errorf("member %d: %w", i, err)
		}
	}
	return sum(each), each, nil
}

func sum(results []Result) (all Result) {
	for _, r := range results {
		all.Admitted += r.Admitted
		all.Failed += r.Failed
		all.RoundTrips += r.RoundTrips
		all.Faults += r.Faults
		all.Times = append(all.Times, r.Times...)
	}
	slices.Sort(all.Times)
	return all
}

// Between counts the admissions from one time until before another.
func (r *Result) Between(from, to time.Duration) int {
	first, _ := slices.BinarySearch(r.Times, from)
	last, _ := slices.BinarySearch(r.Times, to)
	return last - first
}

// BusiestSecond returns the most admissions in any span of one second.
func (r *Result) BusiestSecond() (most int) {
	for _, t := range r.Times {
		most = max(most, r.Between(t, t+time.Second))
	}
	return most
}

// TripsEach returns the round trips to Redis for each admission.
func (r *Result) TripsEach() float64 { return float64(r.RoundTrips) / float64(r.Admitted) }
