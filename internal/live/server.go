package live

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// maxStall is how long the loop may be stuck before the scheduler counts as dead.
	maxStall      = time.Minute
	headerTimeout = 10 * time.Second
)

// serve answers health checks and scrapes at address, if there is one, until stop is called.
func (s *scheduler) serve(address string) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve health checks and metrics (choose another address with --listen): %w", err)
	}
	alive := check("the scheduling loop is stuck", func() bool { return time.Since(*s.lastTick.Load()) < maxStall })
	scrape := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", alive)
	mux.Handle("GET /livez", alive)
	mux.Handle("GET /readyz", check("the caches have not synced, or the scheduler is stopping", s.ready.Load))
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		s.call(s.setGauges)
		scrape.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: headerTimeout, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	go func() { _ = server.Serve(listener) }() // it returns when closed, and probes show any other end
	s.log.Info("serving health checks and metrics", "address", listener.Addr().String())
	return func() { server.Close() }, nil
}

func check(failure string, passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, failure, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "ok")
	}
}
