package snapshots

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

type cluster struct {
	*sandboxtest.Sandbox
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c cluster) kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := c.Kubectl(t.Context(), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out := run(t, cmd)
	if out.code != 0 {
		t.Fatalf("kubectl %v: %s", args, out.stderr)
	}
	return out.stdout
}

func (c cluster) berth(t *testing.T, args ...string) output {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must(sandboxtest.BerthBinary()), args...)
	cmd.Env = c.Env()
	return run(t, cmd)
}

type output struct {
	stdout, stderr string
	code           int
}

func run(t *testing.T, cmd *exec.Cmd) output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// proxy stands between berth and the API server, and notes each request.
type proxy struct {
	kubeconfig string

	mu       sync.Mutex
	requests []*http.Request
}

// newProxy acts as a user, or as the administrator if that is empty. It lets a
// request through unless intercept, which may be nil, has answered it.
func (c cluster) newProxy(t *testing.T, user string, intercept func(http.ResponseWriter, *http.Request) bool) *proxy {
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = user
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	forward.Transport = must(rest.TransportFor(config))

	p := &proxy{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests = append(p.requests, r)
		if intercept == nil || !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	must(0, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, p.kubeconfig))
	return p
}

func (p *proxy) seen() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}
