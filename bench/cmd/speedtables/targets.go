package main

import (
	"math"
	"slices"
)

var unbounded = math.Inf(1)

// flat is how much a cost may grow and still count as the same.
const flat = 1.25

const (
	nanoseconds = "ns/op"
	allocations = "allocs/call"
)

var tables = []table{
	{"RoundTrip", keyed, []target{
		ratio("slowest dialect", "dialect", "rate + go-retryablehttp", 1),
		ratio("slowest dialect", "dialect", "failsafe-go", 0.5),
		ratio("slowest profile", "profile", "rate + go-retryablehttp", 1),
		ratio("slowest profile", "profile", "failsafe-go", 0.5),
		atMost("any dialect", "dialect", allocations, 0),
		atMost("any profile", "profile", allocations, 0),
		atMost("with Prometheus", "with Prometheus", allocations, 0),
	}},
	{"Admission", keyed, []target{
		ratio("Allow", "Budget.Allow", "go-limiter Take", 1.5),
		ratio("Wait", "Budget.Wait", "go-limiter Take", 1.5),
		atMost("Allow and Wait", "Budget.", allocations, 0),
	}},
	{"Rules", withAllocations(modes("", "")), []target{
		ratio("1,000 host rules", "1,000 host rules", "10 host rules", flat),
	}},
	{"Inbound", keyed, nil},
	{"Update", keyed, nil},
	{"Stats", keyed, nil},
	{"Waiter", []column{metric("Heap bytes", "heap-bytes", 0), metric("Stack bytes", "stack-bytes", 0)}, []target{
		atMost("Budget.Wait", "Budget.Wait", "heap-bytes", 315),
		atMost("RoundTrip", "RoundTrip", "heap-bytes", 315),
		{title: "Budget.Wait ÷ rate.Limiter Wait", rows: "Budget.Wait", over: "rate.Limiter Wait", units: []string{"heap-bytes"}, lo: -unbounded, hi: 0.5},
	}},
	{"Queue", []column{metric("Queue", "queue-ns", 0), metric("Cancel", "cancel-ns", 0), metric("Release", "release-ns", 0)}, []target{
		growth("Budget.Wait", "9,000", "90,000"),
		growth("Budget.Wait", "100", "100,000"),
		growth("RoundTrip", "9,000", "90,000"),
		growth("RoundTrip", "100", "100,000"),
	}},
	{"Loopback", []column{metric("Bare", "bare/s", 0), metric("throttle", "throttle/s", 0), metric("Ratio", "share", 3)}, []target{
		{title: "the lower ratio", rows: "HTTP", units: []string{"share"}, lo: 0.97, hi: unbounded},
	}},
	{"Pace", []column{{"Burst 1", []string{"/burst=1"}, "share", 3}, {"Burst 100", []string{"/burst=100"}, "share", 3}}, []target{
		{title: "throttle's worst", rows: "throttle", units: []string{"share"}, lo: 0.98, hi: 1.02},
	}},
}

var keyed = withAllocations(slices.Concat(
	modes("1 key, ", "/keys=1"), modes("1,000, ", "/keys=1000"), modes("1,000,000, ", "/keys=1000000"),
))

func modes(title, variant string) (columns []column) {
	for _, mode := range []string{"serial", "parallel"} {
		columns = append(columns, column{title + mode, []string{variant + "/mode=" + mode}, nanoseconds, 0})
	}
	return columns
}

// withAllocations adds a column for the most that any of the others allocates.
func withAllocations(columns []column) []column {
	most := column{title: "Allocations", unit: allocations, decimals: 2}
	for _, c := range columns {
		most.variants = append(most.variants, c.variants...)
	}
	return append(columns, most)
}

func metric(title, unit string, decimals int) column {
	return column{title, []string{""}, unit, decimals}
}

func atMost(title, rows, unit string, most float64) target {
	return target{title: title, rows: rows, units: []string{unit}, lo: -unbounded, hi: most}
}

func ratio(title, rows, over string, most float64) target {
	t := atMost(title+" ÷ "+over, rows, nanoseconds, most)
	t.over = over
	return t
}

// growth compares the cost for each waiter in a long queue with that in a short one.
func growth(call, few, many string) target {
	return target{
		title: call + ", " + many + " ÷ " + few, rows: call + " × " + many, over: call + " × " + few,
		units: []string{"queue-ns", "cancel-ns", "release-ns"}, lo: -unbounded, hi: flat,
	}
}
