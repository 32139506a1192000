package otelthrottle

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	otelmetric "go.opentelemetry.io/otel/metric"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/metric"
)

// maxWaitHosts bounds the hosts that the histogram ever names. The other instruments are
// asynchronous, so the SDK forgets a host when the recorder does, but a histogram cannot be.
const maxWaitHosts = 2 * metric.MaxHosts

// instruments hold one budget's metrics.
type instruments struct {
	budget   *throttle.Budget
	recorder *metric.Recorder
	common   attributes
	observed map[metric.Desc]otelmetric.Float64Observable
	waits    otelmetric.Float64Histogram

	mu        sync.Mutex
	waitHosts map[string]otelmetric.MeasurementOption
}

// instrument creates the instruments, and returns the hooks that feed them.
func instrument(meter otelmetric.Meter, budget *throttle.Budget, common attributes) (throttle.Hooks, error) {
	m := &instruments{
		budget: budget, recorder: metric.NewRecorder(), common: common,
		observed:  map[metric.Desc]otelmetric.Float64Observable{},
		waitHosts: map[string]otelmetric.MeasurementOption{metric.Other: otelmetric.WithAttributes(common.with(metric.Other)...)},
	}
	if err := m.create(meter); err != nil {
		return throttle.Hooks{}, err
	}
	var all []otelmetric.Observable
	for _, o := range m.observed {
		all = append(all, o)
	}
	_, err := meter.RegisterCallback(m.observe, all...)
	return m.recorder.Hooks(m.recordWait), err
}

func (m *instruments) create(meter otelmetric.Meter) (failed error) {
	var err error
	for _, c := range metric.Counters {
		m.observed[c.Desc], err = meter.Float64ObservableCounter(c.OTel, otelmetric.WithUnit(c.Unit), otelmetric.WithDescription(c.Help))
		failed = errors.Join(failed, err)
	}
	for _, g := range metric.Gauges {
		unit, help := otelmetric.WithUnit(g.Unit), otelmetric.WithDescription(g.Help)
		if g.Additive {
			m.observed[g.Desc], err = meter.Float64ObservableUpDownCounter(g.OTel, unit, help)
		} else {
			m.observed[g.Desc], err = meter.Float64ObservableGauge(g.OTel, unit, help)
		}
		failed = errors.Join(failed, err)
	}
	m.waits, err = meter.Float64Histogram(metric.Waits.OTel, otelmetric.WithUnit(metric.Waits.Unit),
		otelmetric.WithDescription(metric.Waits.Help), otelmetric.WithExplicitBucketBoundaries(metric.WaitBounds[:]...))
	return errors.Join(failed, err)
}

func (m *instruments) observe(_ context.Context, o otelmetric.Observer) error {
	for _, counts := range m.recorder.Counts() {
		for _, c := range metric.Counters {
			for _, reason := range c.Reasons {
				labels := otelmetric.WithAttributes(m.common.with(counts.Host, reasonKey.String(reason))...)
				o.ObserveFloat64(m.observed[c.Desc], counts.Value(c, reason), labels)
			}
		}
	}
	for _, levels := range m.recorder.Levels(m.budget.Stats()) {
		labels := otelmetric.WithAttributes(m.common.with(levels.Host, quotaKey.String(levels.Quota))...)
		for _, g := range metric.Gauges {
			if value := g.Value(levels); !math.IsNaN(value) {
				o.ObserveFloat64(m.observed[g.Desc], value, labels)
			}
		}
	}
	return nil
}

func (m *instruments) recordWait(ctx context.Context, host string, d time.Duration) {
	m.waits.Record(ctx, d.Seconds(), m.waitLabels(host))
}

func (m *instruments) waitLabels(host string) otelmetric.MeasurementOption {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waitHosts[host] == nil {
		if len(m.waitHosts) > maxWaitHosts {
			return m.waitHosts[metric.Other]
		}
		m.waitHosts[host] = otelmetric.WithAttributes(m.common.with(host)...)
	}
	return m.waitHosts[host]
}
