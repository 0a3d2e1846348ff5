package stmt

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	running       prometheus.Gauge
	durations     *prometheus.HistogramVec
	errors, rows  *prometheus.CounterVec
	bound, reused prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	bindings := with.NewCounterVec(prometheus.CounterOpts{Name: "hyades_query_bindings_total", Help: "Queries that were bound, and those that reused a binding."}, []string{"outcome"})
	return metrics{
		bound:   bindings.WithLabelValues("bound"),
		reused:  bindings.WithLabelValues("reused"),
		running: with.NewGauge(prometheus.GaugeOpts{Name: "hyades_statements_running", Help: "Statements that have started and not ended."}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "hyades_statement_duration_seconds", Help: "Time from the start of a statement to its last row.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"command"}),
		errors: with.NewCounterVec(prometheus.CounterOpts{Name: "hyades_statement_errors_total", Help: "Statements that failed."}, []string{"sqlstate"}),
		rows:   with.NewCounterVec(prometheus.CounterOpts{Name: "hyades_statement_rows_total", Help: "Rows that successful statements returned or changed."}, []string{"command"}),
	}
}

// CountBinding counts a query that was bound, or that reused a binding.
func (r *Runner) CountBinding(reused bool) {
	if reused {
		r.metrics.reused.Inc()
	} else {
		r.metrics.bound.Inc()
	}
}
