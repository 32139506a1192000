package promthrottle_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/promthrottle"
)

func ExampleRegister() {
	budget, registry := new(throttle.Budget), prometheus.NewRegistry()
	if err := promthrottle.Register(registry, budget); err != nil {
		log.Fatal(err)
	}
	budget.Allow(context.Background(), "api.example.com")

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range families[0].Metric {
		fmt.Println(families[0].GetName(), m.Label[0].GetValue(), m.Counter.GetValue())
	}
	// Output:
	// throttle_admissions_total (other) 0
	// throttle_admissions_total api.example.com 1
}
