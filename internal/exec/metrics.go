package exec

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	queries, lookups *prometheus.CounterVec
	retries, moved   prometheus.Counter
	demotions        prometheus.Counter
	rollupFailures   prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, x *Executor) *metrics {
	f := promauto.With(registry)
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "hyades", Subsystem: "query", Name: name, Help: help}
	}
	gauge := func(name, help string, value func() int64) {
		f.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 { return float64(value()) })
	}
	gauge("fragments_running", "Queries and fragments that this node is computing.", func() int64 { return int64(x.admission.Census().Running) })
	gauge("fragments_queued", "Queries and fragments that wait for admission.", func() int64 { return int64(x.admission.Census().Queued) })
	gauge("results_streaming", "Queries and fragments that have given their first rows, and are still open in the engine.", func() int64 { return int64(x.admission.Census().Streaming) })
	gauge("results_disk_bytes", "Size of the rows that wait on disk for their readers.", x.Results.DiskUsed)
	gauge("results_memory_bytes", "Size of the rows that wait in memory for their readers.", x.Results.MemoryUsed)
	gauge("result_cache_bytes", "Size of the cached results.", x.results.Size)
	gauge("exchanges_open", "Queries for which this node holds moved rows.", func() int64 { return int64(x.receiver.OpenRuns()) })
	return &metrics{
		demotions:      f.NewCounter(prometheus.CounterOpts(opts("demotions_total", "Queries that turned out slow, and ran again in their turn as heavy ones."))),
		rollupFailures: f.NewCounter(prometheus.CounterOpts(opts("rollup_reruns_total", "Queries that began on rollups, and ran again without them."))),
		queries:        f.NewCounterVec(prometheus.CounterOpts(opts("routes_total", "Queries started, by route: rollup, local, forwarded, split or gathered.")), []string{"route"}),
		lookups:        f.NewCounterVec(prometheus.CounterOpts(opts("cache_lookups_total", "Look-ups in the plan and result caches.")), []string{"cache", "outcome"}),
		retries:        f.NewCounter(prometheus.CounterOpts(opts("retries_total", "Queries and scans that ran again after a failure."))),
		moved:          f.NewCounter(prometheus.CounterOpts(opts("moved_bytes_total", "Bytes of rows that fragments sent to other nodes."))),
	}
}

func (m *metrics) lookedUp(cache string, found bool) {
	outcome := "miss"
	if found {
		outcome = "hit"
	}
	m.lookups.WithLabelValues(cache, outcome).Inc()
}
