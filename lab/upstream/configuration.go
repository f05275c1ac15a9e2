package upstream

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
)

// Configured returns the option that gives an [Oracle] the profiles of a
// configuration file, as kube-scheduler reads it. One must be default-scheduler.
func Configured(text []byte) (scheduler.Option, error) {
	var file config.KubeSchedulerConfiguration
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDecoder(), text, &file); err != nil {
		return nil, fmt.Errorf("kube-scheduler cannot read the configuration: %w", err)
	}
	if err := validation.ValidateKubeSchedulerConfiguration(&file); err != nil {
		return nil, fmt.Errorf("kube-scheduler refuses the configuration: %w", err)
	}
	return scheduler.WithProfiles(file.Profiles...), nil
}
