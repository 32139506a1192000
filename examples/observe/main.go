// Observe puts simulated providers under load, and shows why calls wait: in its log, at /metrics
// and at /debug/throttle. It needs no network.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/debugthrottle"
	"github.com/throttle/throttle/promthrottle"
	"github.com/throttle/throttle/slogthrottle"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:2112", "where to serve the metrics and the debug page")
	length := flag.Duration("for", time.Minute, "how long to run")
	flag.Parse()
	if err := run(*addr, *length); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, length time.Duration) error {
	budget, err := throttle.NewBudget(throttle.Config{
		Rules: []throttle.Rule{
			{Name: "mail plan", Host: "mail.example", Limits: []throttle.Limit{{N: 300, Per: time.Minute}}},
			{Name: "search slots", Host: "search.example", MaxInFlight: 8},
		},
		Discover: discover,
	})
	if err != nil {
		return err
	}

	budget.Observe(slogthrottle.Hooks(nil))
	if err := promthrottle.Register(prometheus.DefaultRegisterer, budget); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.Handler())
	mux.Handle("/debug/throttle", debugthrottle.Handler(budget))

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("for %v, see http://%s/debug/throttle and http://%[2]s/metrics", length, listener.Addr())

	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(length, cancel) // as a deadline, it would have calls refused shortly before the end
	defer cancel()
	startLoad(ctx, &http.Client{Transport: &throttle.Transport{Base: newProviders(), Budget: budget}})

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
