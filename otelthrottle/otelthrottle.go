// Package otelthrottle shows a budget's waits and retries in the caller's OpenTelemetry trace, and
// records the same metrics as package promthrottle. docs/observability.md lists both.
//
// It works on either side of otelhttp. With otelhttp outside, one client span covers a call with
// all its waits. With otelhttp as the transport's Base, each attempt has a span of its own.
package otelthrottle

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelmetric "go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/throttle/throttle"
)

const scope = "github.com/throttle/throttle/otelthrottle"

// Config sets up [Register]. Its zero value is ready for use.
type Config struct {
	// MeterProvider receives the metrics. If it is nil, the global one does. Traces need no
	// provider: they go to that of the span in each request's context.
	MeterProvider otelmetric.MeterProvider

	// Attributes are added to every metric, span and event. Use them to tell budgets apart.
	Attributes []attribute.KeyValue
}

// Register records budget's metrics and traces from now on. Call it once for a budget.
func Register(budget *throttle.Budget, config Config) error {
	if budget == nil {
		return errors.New("otelthrottle: the budget is nil; Transport.Observe returns a transport's own")
	}
	provider := config.MeterProvider
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	common := attributes(slices.Clone(config.Attributes))
	hooks, err := instrument(provider.Meter(scope), budget, common)
	if err != nil {
		return fmt.Errorf("otelthrottle: %w", err)
	}
	budget.Observe(hooks)
	budget.Observe(tracer{common}.hooks())
	return nil
}

const (
	reasonKey   attribute.Key = "throttle.reason"
	quotaKey    attribute.Key = "throttle.quota"
	keyKey      attribute.Key = "throttle.key"
	expectedKey attribute.Key = "throttle.wait.expected"
	attemptKey  attribute.Key = "throttle.attempt"
)

// attributes are those that everything from one budget carries.
type attributes []attribute.KeyValue

// with returns a, the attributes of a host and more, leaving out empty strings.
func (a attributes) with(host string, more ...attribute.KeyValue) []attribute.KeyValue {
	all := slices.DeleteFunc(slices.Concat(server(host), more), func(kv attribute.KeyValue) bool {
		return kv.Value.Type() == attribute.STRING && kv.Value.AsString() == ""
	})
	return slices.Concat(a, all)
}

// server splits a host as otelhttp does, so that the two can be joined.
func server(host string) []attribute.KeyValue {
	if name, port, err := net.SplitHostPort(host); err == nil {
		if number, err := strconv.ParseUint(port, 10, 16); err == nil {
			return []attribute.KeyValue{semconv.ServerAddress(name), semconv.ServerPort(int(number))}
		}
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return []attribute.KeyValue{semconv.ServerAddress(host)}
}
