// Package fixes pastes the commands of berth's fixes into a shell, against a real API server, real
// controllers and kube-scheduler, and sees that they help.
package fixes
