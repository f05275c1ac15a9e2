package engine

import "github.com/berth-sched/berth/internal/cluster"

// holdVolumes keeps a decision's volumes from other claims for as long as its pod
// is reserved. The caller must Set the objects as written before it sets the pod as bound.
func (e *Engine) holdVolumes(p *entry, bindings []cluster.VolumeBinding) {
	if len(bindings) > 0 {
		p.volumes = new(bindings)
		e.cluster.HoldVolumes(bindings, p.NodeName(), +1)
	}
}

func (e *Engine) releaseVolumes(p *entry) {
	if p.volumes != nil {
		e.cluster.HoldVolumes(*p.volumes, "", -1)
		p.volumes = nil
	}
}
