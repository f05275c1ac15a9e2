package sandbox

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-sched/berth/internal/eviction"
	"github.com/berth-sched/berth/internal/sim"
)

// DefaultNodes is how many nodes a new folder gets unless told otherwise.
const DefaultNodes = 3

// maxNodes is twice what Kubernetes is made for.
const maxNodes = 10_000

// createNodes creates the numbered nodes that the folder has not had yet, and
// returns their names. They are the nodes of `berth plan --nodes`.
func createNodes(ctx context.Context, client kubernetes.Interface, dir *folder, opts Options) (sets.Set[string], error) {
	had, want := 0, DefaultNodes
	if dir.state.Nodes != nil {
		had, want = max(*dir.state.Nodes, 0), 0
	}
	if opts.Nodes != nil {
		want = *opts.Nodes
	}
	created := sets.New[string]()
	if want > had {
		nodes, err := sim.MakeNodes(want, opts.Zones, nil)
		if err != nil {
			return nil, err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(16)
		for _, obj := range nodes[had:] {
			node := obj.(*v1.Node)
			created.Insert(node.Name)
			group.Go(func() error { return createNode(ctx, client, node) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	dir.state.Nodes = new(max(had, want))
	return created, dir.save()
}

func createNode(ctx context.Context, client kubernetes.Interface, node *v1.Node) error {
	_, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) { // the user's own, or left by an interrupted start
		return fmt.Errorf("creating %s: %w", node.Name, err)
	}
	return nil
}

// awaitNodes waits until the new nodes have lost the taint that they are born
// with, and returns how many nodes there are in all.
func awaitNodes(ctx context.Context, client kubernetes.Interface, created sets.Set[string]) (count int, err error) {
	notReady := func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeNotReady }
	err = await(ctx, "the nodes", func(ctx context.Context) error {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if created.Has(node.Name) && !eviction.Silent(&node) && slices.ContainsFunc(node.Spec.Taints, notReady) {
				return fmt.Errorf("%s is not ready", node.Name)
			}
		}
		count = len(nodes.Items)
		return nil
	})
	return count, err
}
