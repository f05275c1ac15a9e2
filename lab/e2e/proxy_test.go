package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Patterns for a request's method and address.
const (
	bindings      = `^POST .*/binding`
	statusPatches = `^PATCH .*/status`
	eventWrites   = `^POST .*/events`
	podWatches    = `^GET /api/v1/pods\?allowWatchBookmarks=true` // those of the informer
	anyWrite      = `^(POST|PUT|PATCH|DELETE) `
)

var isBinding = regexp.MustCompile(bindings)

// A proxy stands between berth and the sandbox, notes each request, and lets a
// test answer some in the server's place.
type proxy struct {
	flag    string // points berth at the proxy
	forward http.Handler

	mu       sync.Mutex
	requests []string
	rules    []*rule
}

type rule struct {
	pattern *regexp.Regexp
	handler http.HandlerFunc
	off     atomic.Bool
}

func (c *cluster) proxy() *proxy {
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = schedulerUser
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	forward.Transport, forward.FlushInterval = must(rest.TransportFor(config)), -1
	forward.ErrorLog = log.New(io.Discard, "", 0) // cut watches and killed clients are the point
	p := &proxy{forward: forward}

	// The proxy holds the sandbox's credentials, so it asks for a secret of its own.
	token := rand.Text()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			answer(w, http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		// Over HTTP/1.1 a server notices that its client has gone only once it has read the request.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.handlerFor(r).ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, forward.ErrorLog
	server.StartTLS()
	c.t.Cleanup(server.Close)

	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"proxy": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", AuthInfo: "proxy"}},
		CurrentContext: "proxy",
	}, path))
	p.flag = "--kubeconfig=" + path
	return p
}

func (p *proxy) handlerFor(r *http.Request) http.Handler {
	line := r.Method + " " + r.URL.RequestURI()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, line)
	for _, rule := range p.rules {
		if !rule.off.Load() && rule.pattern.MatchString(line) {
			return rule.handler
		}
	}
	return p.forward
}

// intercept gives the matching requests to handler until stop is called.
func (p *proxy) intercept(pattern string, handler http.HandlerFunc) (stop func()) {
	added := &rule{pattern: regexp.MustCompile(pattern), handler: handler}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() { added.off.Store(true) }
}

// refuse answers the matching requests with an error until stop is called.
func (p *proxy) refuse(pattern string, code int) (stop func()) {
	return p.intercept(pattern, func(w http.ResponseWriter, _ *http.Request) { answer(w, code) })
}

// hold keeps the matching requests back until release is called.
func (p *proxy) hold(pattern string) (release func()) {
	released := make(chan struct{})
	p.intercept(pattern, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			p.forward.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}

// count returns how many matching requests have arrived.
func (p *proxy) count(pattern string) (n int) {
	matcher := regexp.MustCompile(pattern)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.requests {
		if matcher.MatchString(line) {
			n++
		}
	}
	return n
}

// postpone returns a function that passes r on, however long its sender has
// been gone, and returns the server's status code.
func (p *proxy) postpone(r *http.Request) func() int {
	late := r.Clone(context.Background())
	late.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(r.Body))))
	return func() int {
		recorder := httptest.NewRecorder()
		p.forward.ServeHTTP(recorder, late)
		return recorder.Code
	}
}

// A valve controls the watches that an informer has open through a proxy.
type valve struct {
	flow sync.RWMutex // locked while nothing passes
	mu   sync.Mutex
	cuts []context.CancelFunc
}

// valve must be fitted before berth starts.
func (p *proxy) valve(pattern string) *valve {
	v := &valve{}
	p.intercept(pattern, func(w http.ResponseWriter, r *http.Request) {
		// Without the server's values, a watch that is cut ends as if it had timed out.
		ctx, cut := context.WithCancel(context.Background())
		defer cut()
		context.AfterFunc(r.Context(), cut)
		v.mu.Lock()
		v.cuts = append(v.cuts, cut)
		v.mu.Unlock()
		p.forward.ServeHTTP(valveWriter{w, ctx, v}, r.WithContext(ctx))
	})
	return v
}

// shut holds back what the watches report, until open is called or the test ends.
func (v *valve) shut(c *cluster) (open func()) {
	v.flow.Lock()
	open = sync.OnceFunc(v.flow.Unlock)
	c.t.Cleanup(open)
	return open
}

// cut ends the watches, and what was held back is lost.
func (v *valve) cut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, cut := range v.cuts {
		cut()
	}
}

type valveWriter struct {
	http.ResponseWriter
	watch context.Context
	valve *valve
}

func (w valveWriter) Write(data []byte) (int, error) {
	w.valve.flow.RLock()
	defer w.valve.flow.RUnlock()
	if err := w.watch.Err(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func (w valveWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// answer writes an error as the API server does.
func answer(w http.ResponseWriter, code int) {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "injected", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	switch code {
	case http.StatusTooManyRequests:
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		w.Header().Set("Retry-After", "1")
	case http.StatusGone:
		status.Reason = metav1.StatusReasonExpired
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status) // the client may have gone
}
