package cli

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Whatever --node-size accepts has no negative amount, and prints as text that means the same.
func FuzzNodeSize(f *testing.F) {
	for _, text := range []string{"cpu=4,memory=16Gi", " pods=1e3, nvidia.com/gpu=8", "hugepages-2Mi=1.5Gi", "cpu=1e-999999999", "cpu=1 core", "cpu", "=,"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, again nodeSize
		if size.Set(text) != nil {
			return
		}
		for name, amount := range size {
			if amount.Sign() < 0 {
				t.Errorf("%s is negative", name)
			}
			if amount.AsApproximateFloat64() > 1e18 {
				t.Skip("Kubernetes has no suffix to print it with")
			}
		}
		if err := again.Set(size.String()); err != nil || !equality.Semantic.DeepEqual(size, again) {
			t.Errorf("%s reads back as %s: %v", &size, &again, err)
		}
	})
}
