// Package promthrottle exports a budget's metrics to Prometheus: counts of admissions, rejections,
// retries and refusals, a histogram of waits, and gauges for each quota's queue, rate and
// utilisation. docs/observability.md lists them.
//
// A budget has fewer than 2,400 series however many hosts it sees. The 50 busiest hosts keep their
// names, and the rest are counted together as "(other)".
package promthrottle

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/metric"
)

// Register exports budget's metrics through registerer, or through [prometheus.DefaultRegisterer]
// if that is nil. Events are counted from now on, and gauges are read at each scrape.
//
// To put several budgets on one registry, give each a label with [prometheus.WrapRegistererWith].
func Register(registerer prometheus.Registerer, budget *throttle.Budget) error {
	if budget == nil {
		return errors.New("promthrottle: the budget is nil; Transport.Observe returns a transport's own")
	}
	if registerer == nil {
		registerer = prometheus.DefaultRegisterer
	}
	c := newCollector(budget)
	if err := registerer.Register(c); err != nil {
		return fmt.Errorf("promthrottle: %w", err)
	}
	budget.Observe(c.recorder.Hooks(nil))
	return nil
}

type collector struct {
	budget   *throttle.Budget
	recorder *metric.Recorder
	descs    map[metric.Desc]*prometheus.Desc
}

func newCollector(budget *throttle.Budget) *collector {
	c := &collector{budget: budget, recorder: metric.NewRecorder(), descs: map[metric.Desc]*prometheus.Desc{}}
	describe := func(d metric.Desc, labels []string) {
		c.descs[d] = prometheus.NewDesc(d.Prometheus, d.Help, labels, nil)
	}
	for _, counter := range metric.Counters {
		describe(counter.Desc, counterLabels(counter, "host", "reason"))
	}
	describe(metric.Waits, []string{"host"})
	for _, gauge := range metric.Gauges {
		describe(gauge.Desc, []string{"host", "quota"})
	}
	return c
}

// counterLabels returns the names or the values of a counter's labels.
func counterLabels(c *metric.Counter, host, reason string) []string {
	if len(c.Reasons) == 1 {
		return []string{host}
	}
	return []string{host, reason}
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range c.descs {
		out <- d
	}
}

// Collect implements prometheus.Collector. The recorder's labels are valid UTF-8, so nothing panics.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	for _, counts := range c.recorder.Counts() {
		for _, counter := range metric.Counters {
			for _, reason := range counter.Reasons {
				out <- prometheus.MustNewConstMetric(c.descs[counter.Desc], prometheus.CounterValue,
					counts.Value(counter, reason), counterLabels(counter, counts.Host, reason)...)
			}
		}
		count, sum, buckets := counts.Waits()
		out <- prometheus.MustNewConstHistogram(c.descs[metric.Waits], count, sum, buckets, counts.Host)
	}
	for _, levels := range c.recorder.Levels(c.budget.Stats()) {
		for _, gauge := range metric.Gauges {
			if value := gauge.Value(levels); !math.IsNaN(value) {
				out <- prometheus.MustNewConstMetric(c.descs[gauge.Desc], prometheus.GaugeValue, value, levels.Host, levels.Quota)
			}
		}
	}
}
