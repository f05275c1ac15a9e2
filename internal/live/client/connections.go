package client

import (
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// idleTimeout is a third of the API server's, so that no request is sent on a connection that the server is just closing.
// It also bounds how long a connection that has silently failed can wait for a request.
const idleTimeout = 30 * time.Second

// withConnections returns a configuration for HTTP/1.1, which opens up to so many connections and keeps them for the next requests.
// A request that has a connection to itself costs the server less CPU time than a stream of HTTP/2 does.
func withConnections(config *rest.Config, connections int) *rest.Config {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	if config.Proxy == nil {
		config.Proxy = http.ProxyFromEnvironment // That is the default, but naming it keeps client-go from sharing the transport.
	}
	config.Wrap(func(outer http.RoundTripper) http.RoundTripper {
		// client-go has no setting for these.
		if transport := innermost(outer); transport != nil {
			transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = connections, connections, idleTimeout
		}
		return outer
	})
	return config
}

func innermost(rt http.RoundTripper) *http.Transport {
	if wrapper, ok := rt.(utilnet.RoundTripperWrapper); ok {
		return innermost(wrapper.WrappedRoundTripper())
	}
	transport, _ := rt.(*http.Transport)
	return transport
}
