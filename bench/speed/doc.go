// Package speed times every way into the library beside its nearest peer. It holds only
// benchmarks, and tests that they measure what they claim to.
//
// Each benchmark has a "case=" in its name, which is its row in docs/benchmarks.md. To profile one:
//
//	go test -run '^$' -bench 'RoundTrip/keys=1$/dialect_GitHub/serial' -cpuprofile cpu.prof
package speed
