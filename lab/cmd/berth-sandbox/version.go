package main

import (
	"runtime/debug"
	"strings"
	_ "unsafe" // for go:linkname

	"k8s.io/component-base/version"
)

// Kubernetes' own build sets these with linker flags. Left alone, they hold
// placeholders that `kubectl version` and Helm refuse.
var (
	//go:linkname gitVersion k8s.io/component-base/version.gitVersion
	gitVersion string
	//go:linkname gitMajor k8s.io/component-base/version.gitMajor
	gitMajor string
	//go:linkname gitMinor k8s.io/component-base/version.gitMinor
	gitMinor string
)

// stampKubernetesVersion makes the components report the version that was linked
// in, however the binary was built.
func stampKubernetesVersion() {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return
	}
	for _, module := range info.Deps {
		if module.Path == "k8s.io/kubernetes" {
			parts := strings.Split(strings.TrimPrefix(module.Version, "v"), ".")
			gitVersion, gitMajor, gitMinor = module.Version, parts[0], parts[1]
			_ = version.SetDynamicVersion(gitVersion) // it accepts gitVersion without a check
		}
	}
}
