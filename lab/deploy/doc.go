// Package deploy tests what is in deploy/: the chart against a real API server,
// and the kubeadm patch against kubeadm's own code.
package deploy
