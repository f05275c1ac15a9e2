// Package client makes all of berth's requests to an API server.
//
// A [Client] writes to pods, pod groups, volumes, resource claims and events, and makes [Informer]s. A [Lease]
// elects one replica, and fences the writes of a Client once that replica may have lost it.
// [Fetch] reads a whole cluster once.
package client

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// RequestTimeout bounds a request from the moment that the rate limit lets it go.
const RequestTimeout = 15 * time.Second

// Options configure a Client. The zero value uses protobuf, without a rate limit or a Lease.
type Options struct {
	ContentType, AcceptContentTypes string
	Limiter                         *Limiter
	// Bindings is how many may be in flight at once.
	Bindings int
	// Lease, if set, must be held for any write to leave the process.
	Lease *Lease
}

// A Client is safe for concurrent use. It never retries by itself, which would hide
// from the caller that an earlier attempt may have been stored.
type Client struct {
	config *rest.Config
	http   *http.Client
	api    kubernetes.Interface
	// binder has connections of its own. The others share one of HTTP/2, whose pings find out when a watch is dead.
	binder rest.Interface
}

// New makes no request.
func New(config *rest.Config, opts Options) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = cmp.Or(opts.ContentType, runtime.ContentTypeProtobuf)
	config.AcceptContentTypes = cmp.Or(opts.AcceptContentTypes, config.ContentType+","+runtime.ContentTypeJSON)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.Timeout = 0 // it would cut watches short
	// A watch that starts with a list would stay compressed, and the server would pay for that at every change.
	config.DisableCompression = true
	config.QPS, config.RateLimiter = -1, nil
	if opts.Limiter != nil {
		config.RateLimiter = opts.Limiter
	}
	if opts.Lease != nil {
		config.Wrap(opts.Lease.fence)
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making the API client: %w", err)
	}
	api, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making the API client: %w", err)
	}
	binder, err := corev1.NewForConfig(withConnections(config, opts.Bindings))
	if err != nil {
		return nil, fmt.Errorf("making the API client: %w", err)
	}
	return &Client{config, httpClient, api, binder.RESTClient()}, nil
}

// Host is the address of the API server.
func (c *Client) Host() string { return c.config.Host }

// once turns off client-go's retries, and bounds the request.
func once(r *rest.Request) *rest.Request {
	return r.MaxRetries(0).Timeout(RequestTimeout)
}

// Newer reports whether resource version a comes after b, which may be empty.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return a != b
	}
	return order > 0
}

// Name returns "namespace/name", or the name alone for a cluster-scoped object.
func Name(obj metav1.Object) string {
	if obj.GetNamespace() == "" {
		return obj.GetName()
	}
	return obj.GetNamespace() + "/" + obj.GetName()
}
