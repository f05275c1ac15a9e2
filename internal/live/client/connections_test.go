package client_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/live/client"
)

// By itself client-go keeps 25 connections, and the other bindings of a burst would each pay for a handshake.
func TestBindingsKeepAConnectionEach(t *testing.T) {
	const bindings = 40
	var lock sync.Mutex
	var arrived sync.WaitGroup
	connections := map[string]sets.Set[string]{"HTTP/1.1": {}, "HTTP/2.0": {}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		lock.Lock()
		connections[r.Proto].Insert(r.RemoteAddr)
		lock.Unlock()
		if r.Method == http.MethodPost {
			arrived.Done()
			arrived.Wait()
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, client.Options{Bindings: bindings})
	if err != nil {
		t.Fatal(err)
	}

	for range 2 {
		var burst sync.WaitGroup
		arrived.Add(bindings)
		for range bindings {
			burst.Go(func() {
				if err := c.Bind(t.Context(), &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}, "", "node"); err != nil {
					t.Error(err)
				}
			})
		}
		burst.Wait()
	}
	if err := c.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	lock.Lock()
	defer lock.Unlock()
	if own, shared := len(connections["HTTP/1.1"]), len(connections["HTTP/2.0"]); own != bindings || shared != 1 {
		t.Errorf("two bursts and a ping took %d connections of HTTP/1.1 and %d of HTTP/2, want %d and 1", own, shared, bindings)
	}
}

func TestNoResponseIsCompressed(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if encoding := r.Header.Get("Accept-Encoding"); encoding != "" {
			http.Error(w, "the client accepts "+encoding, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Ping(t.Context()); err != nil {
		t.Error(err)
	}
}
