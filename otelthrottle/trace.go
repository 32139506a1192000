package otelthrottle

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/metric"
	"github.com/throttle/throttle/internal/safetext"
)

// A tracer adds to the span in a request's context. It starts no trace of its own.
type tracer struct{ common attributes }

func (t tracer) hooks() throttle.Hooks {
	return throttle.Hooks{
		WaitStart: t.event("throttle.queued"),
		WaitEnd:   t.wait,
		Reject:    t.event("throttle.rejected"),
		Retry:     t.event("throttle.retry"),
		Refuse:    t.event("throttle.refused"),
	}
}

func (t tracer) event(name string) func(context.Context, throttle.Event) {
	return func(ctx context.Context, e throttle.Event) {
		if span := trace.SpanFromContext(ctx); span.IsRecording() {
			span.AddEvent(name, trace.WithAttributes(t.describe(e)...), trace.WithAttributes(expectedKey.Float64(e.Wait.Seconds())))
		}
	}
}

// wait records a span once the wait is over, so that nothing is kept for each waiter.
func (t tracer) wait(ctx context.Context, e throttle.Event) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return
	}
	end := time.Now()
	_, span := parent.TracerProvider().Tracer(scope).Start(ctx, "throttle.wait",
		trace.WithTimestamp(end.Add(-e.Wait)), trace.WithAttributes(t.describe(e)...))
	if e.Err != nil {
		span.SetStatus(codes.Error, safetext.Error(e.Err))
	}
	span.End(trace.WithTimestamp(end))
}

func (t tracer) describe(e throttle.Event) []attribute.KeyValue {
	all := t.common.with(safetext.Name(e.Host), keyKey.String(safetext.Name(e.Key)), reasonKey.String(e.Reason))
	if e.Status != 0 {
		all = append(all, semconv.HTTPResponseStatusCode(e.Status))
	}
	if e.Attempt != 0 {
		all = append(all, attemptKey.Int(e.Attempt))
	}
	if e.Err != nil {
		all = append(all, semconv.ErrorTypeKey.String(errorType(e.Err)))
	}
	return all
}

func errorType(err error) string {
	if errors.Is(err, context.Canceled) {
		return "canceled"
	}
	return metric.Refusal(err)
}
