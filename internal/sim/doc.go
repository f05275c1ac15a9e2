// Package sim is a Kubernetes cluster without a server: the engine, the API server's admission,
// the workload controllers and the kubelets, all under one virtual clock.
//
// A [Cluster] starts from a snapshot or from made-up nodes. [Cluster.Run] applies files and steps
// and lets it come to rest, [Cluster.Result] says how it ended, and [Cluster.Try] takes it all back.
//
// Three rules hold throughout:
//
//   - A stored object is never written to. A change stores a changed copy, so undoing it is
//     storing the old one again.
//   - Every change goes through put or putPod, which bring the indexes up to date and note who must
//     react. Nothing that happens once for each pod looks at all pods.
//   - Nothing depends on the wall clock or on the order of a map: the same input gives the same result.
//
// To read it, start with run.go, which has the main loop, then store.go and changes.go. Each
// controller, the kubelet and each sort of step has a file of its own.
package sim
