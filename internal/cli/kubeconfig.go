package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// errNoKubeconfig says that neither the flags nor their defaults name a cluster.
var errNoKubeconfig = errors.New("no kubeconfig found")

// kubeFlags are the flags that choose a live cluster, shared by all commands.
type kubeFlags struct {
	kubeconfig string
	context    string
	server     string // in place of the kubeconfig's
}

func (k *kubeFlags) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&k.context, "context", "", "`NAME` of the kubeconfig context (default the current one)")
}

// clientConfig follows kubectl's rules: the flag, $KUBECONFIG, ~/.kube/config,
// and last the account of the pod that berth runs in.
func (k *kubeFlags) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	rules.MigrationRules = nil // reading a cluster must not move the user's files
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.context}
	overrides.ClusterInfo.Server = k.server
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// restConfig returns the way to the chosen cluster, or errNoKubeconfig. It
// never falls back to localhost:8080.
func (k *kubeFlags) restConfig() (*rest.Config, error) {
	config, err := k.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%w: name one with --kubeconfig or $KUBECONFIG", errNoKubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return config, nil
}

// namespace returns that of the chosen context. What is wrong with the kubeconfig is for restConfig to say.
func (k *kubeFlags) namespace() string {
	namespace, _, _ := k.clientConfig().Namespace()
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

// describe names the cluster that restConfig led to.
func (k *kubeFlags) describe(config *rest.Config) string {
	file, _ := k.clientConfig().RawConfig() // it has just been read
	if name := cmp.Or(k.context, file.CurrentContext); name != "" {
		return fmt.Sprintf("of context %q at %s", name, config.Host)
	}
	return "at " + config.Host
}
