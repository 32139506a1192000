package otelthrottle_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/otelthrottle"
)

func ExampleRegister() {
	budget, err := throttle.NewBudget(throttle.Config{Rules: []throttle.Rule{{Limits: []throttle.Limit{{N: 1, Per: time.Hour}}}}})
	if err != nil {
		log.Fatal(err)
	}
	if err := otelthrottle.Register(budget, otelthrottle.Config{}); err != nil {
		log.Fatal(err)
	}

	exporter := tracetest.NewInMemoryExporter()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("app").Start(context.Background(), "job")
	budget.Allow(ctx, "api.example.com")
	budget.Allow(ctx, "api.example.com")
	span.End()

	job := exporter.GetSpans()[0]
	fmt.Println(job.Name, job.Events[0].Name)
	// Output: job throttle.refused
}
