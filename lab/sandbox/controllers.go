package sandbox

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
)

func startControllers(parts *supervisor, access *access, opts Options) error {
	flags, err := clientFlags(access, controllerManager, privateDir+"/controller-manager.kubeconfig")
	if err != nil {
		return err
	}
	flags = append(flags,
		"--root-ca-file="+authorityFile,
		"--service-account-private-key-file="+accountKeyFile,
		"--node-monitor-grace-period="+opts.NodeGrace.String(),
		"--node-monitor-period="+(opts.NodeGrace/10).String(),  // the ratio of the defaults
		"--flex-volume-plugin-dir="+privateDir+"/flex-volumes", // it creates this folder, by default under /usr
		"--controller-shutdown-timeout=5s",
	)

	manager, err := options.NewKubeControllerManagerOptions()
	if err != nil {
		return err
	}
	known, disabled, aliases := app.KnownControllers(), app.ControllersDisabledByDefault(), app.ControllerAliases()
	sets := manager.Flags(known, disabled, aliases)
	manager.ParsedFlags = &sets
	if err := parseFlags(sets, flags); err != nil {
		return err
	}
	parts.run("the controller manager", func(ctx context.Context) error {
		config, err := manager.Config(ctx, known, disabled, aliases)
		if err != nil {
			return err
		}
		return app.Run(ctx, config.Complete())
	})
	return nil
}

// awaitServiceAccount waits for the account without which pods are refused.
func awaitServiceAccount(ctx context.Context, client kubernetes.Interface) error {
	return await(ctx, "the default service account", func(ctx context.Context) error {
		_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
