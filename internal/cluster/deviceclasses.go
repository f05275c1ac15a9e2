package cluster

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// BackedByDevices reports whether a DeviceClass supplies a resource on the nodes that do not list it.
func (c *Cluster) BackedByDevices(name v1.ResourceName) bool {
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		_, known := c.deviceClasses[class]
		return known
	}
	for _, backed := range c.deviceClasses {
		if backed == name {
			return true
		}
	}
	return false
}

// HasDeviceClasses reports whether any resource may be backed by devices.
func (c *Cluster) HasDeviceClasses() bool { return len(c.deviceClasses) > 0 }

func (c *Cluster) setDeviceClass(obj *resourcev1.DeviceClass) {
	backed := v1.ResourceName(ptr.Deref(obj.Spec.ExtendedResourceName, ""))
	if old, known := c.deviceClasses[obj.Name]; !known || old != backed {
		c.deviceClasses[obj.Name] = backed
		c.changeEveryNode()
	}
}

func (c *Cluster) removeDeviceClass(name string) {
	if _, known := c.deviceClasses[name]; known {
		delete(c.deviceClasses, name)
		c.changeEveryNode()
	}
}

func (c *Cluster) changeEveryNode() {
	c.newEpoch()
	c.Touched.forget()
	c.Opened.forget()
}
