package speed

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type namedGate struct {
	name   string
	create newGate
}

var openableGates = []namedGate{{"bare goroutine", bareGate}, {"Budget.Wait", limitGate}, {"RoundTrip", slotGate}}

// BenchmarkQueue reports the time for each waiter, its goroutine's start and end included.
func BenchmarkQueue(b *testing.B) {
	// Small crowds go first, since the records of a large one's goroutines slow every later collection.
	for _, size := range []int{100, 9_000, 90_000, 100_000} {
		for _, g := range openableGates {
			b.Run(message.NewPrinter(language.English).Sprintf("case=%s × %d", g.name, size), func(b *testing.B) {
				var queue, cancel, release time.Duration
				for b.Loop() {
					leaving, passing := newCrowd(b, g.create, size), newCrowd(b, g.create, size)
					queue += timed(leaving.gather)
					cancel += timed(func() { leaving.dismiss(b) })
					queue += timed(passing.gather)
					release += timed(func() { passing.release(b) })
				}
				waiters := float64(b.N * size)
				b.ReportMetric(float64(queue)/waiters/2, "queue-ns")
				b.ReportMetric(float64(cancel)/waiters, "cancel-ns")
				b.ReportMetric(float64(release)/waiters, "release-ns")
			})
		}
	}
}

// BenchmarkWaiter reports the memory that a waiter holds beyond that of a bare goroutine.
func BenchmarkWaiter(b *testing.B) {
	for _, g := range append([]namedGate{{"rate.Limiter Wait", rateGate}}, openableGates[1:]...) {
		b.Run("case="+g.name, func(b *testing.B) {
			footprint(b, bareGate) // the runtime keeps these goroutines' records, so later crowds reuse them
			var heap, stack float64
			for b.Loop() {
				bareHeap, bareStack := footprint(b, bareGate)
				ownHeap, ownStack := footprint(b, g.create)
				heap, stack = heap+ownHeap-bareHeap, stack+ownStack-bareStack
			}
			b.ReportMetric(heap/float64(b.N), "heap-bytes")
			b.ReportMetric(stack/float64(b.N), "stack-bytes")
		})
	}
}

// footprint returns the live bytes that each goroutine of a waiting crowd adds.
func footprint(tb testing.TB, create newGate) (heap, stack float64) {
	const size = 20_000
	c := newCrowd(tb, create, size)
	before := liveMemory()
	c.gather()
	after := liveMemory()
	c.dismiss(tb)
	return (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / size, (float64(after.StackInuse) - float64(before.StackInuse)) / size
}

func liveMemory() (m runtime.MemStats) {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	runtime.ReadMemStats(&m)
	return m
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}
