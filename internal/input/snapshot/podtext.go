package snapshot

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// podText divides a pod's JSON into what its replicas have too, and the values that are its own.
// Its memory is used again for the next pod.
type podText struct {
	// common is the pod with null in the place of each of ownFields.
	common []byte
	// own holds their values as JSON. One that the pod lacks is empty.
	own [parts][]byte
	// transitionTimes are those of the conditions, up to the last that has one.
	transitionTimes [][]byte

	source  []byte
	copied  int64 // how much of source has been added to common
	input   bytes.Buffer
	decoder jsontext.Decoder
}

// A part says what becomes of a field's value.
type part int

const (
	partCommon part = iota // it stays
	partDropped
	partName
	partUID
	partResourceVersion
	partCreationTimestamp
	partAnnotations
	partManagedFields
	partNodeName
	partStatus
	partStartTime
	partTransitionTime
	parts
)

// An ownField is a member of a JSON object in which replicas differ.
type ownField struct {
	name string
	part part
	// within lists such members of the field's value or, if that is a list, of each element. They are taken out of the value first.
	within []ownField
}

// ownFields lists the fields in which the replicas of a template differ. If one is
// missing here, pods that differ in it share less, which costs time and changes no result.
var (
	ownFields = []ownField{
		{"metadata", partCommon, []ownField{
			{"name", partName, nil},
			{"uid", partUID, nil},
			{"resourceVersion", partResourceVersion, nil},
			{"creationTimestamp", partCreationTimestamp, nil},
			{"annotations", partAnnotations, nil},
			{"managedFields", partManagedFields, nil},
			{"selfLink", partDropped, nil},
		}},
		{"spec", partCommon, []ownField{{"nodeName", partNodeName, nil}}},
		{"status", partStatus, append(dropped("podIP", "podIPs", "hostIP", "hostIPs"), []ownField{
			{"startTime", partStartTime, nil},
			{"conditions", partCommon, []ownField{{"lastTransitionTime", partTransitionTime, nil}}},
			{"containerStatuses", partCommon, ownContainerFields},
			{"initContainerStatuses", partCommon, ownContainerFields},
		}...)},
	}
	ownContainerFields = append(dropped("image", "imageID", "containerID", "lastState", "volumeMounts"),
		ownField{"state", partCommon, append(dropped("running"),
			ownField{"terminated", partCommon, dropped("startedAt", "finishedAt", "containerID")})})
)

func dropped(names ...string) (fields []ownField) {
	for _, name := range names {
		fields = append(fields, ownField{name, partDropped, nil})
	}
	return fields
}

// errUnusualName is for a name that is repeated or has an escape. Only decoding the whole pod tells what it means.
var errUnusualName = errors.New("a field has an unusual name")

func (p *podText) divide(pod []byte) error {
	p.source, p.copied, p.common, p.transitionTimes = pod, 0, p.common[:0], p.transitionTimes[:0]
	for i := range p.own {
		p.own[i] = p.own[i][:0]
	}
	p.input = *bytes.NewBuffer(pod)
	p.decoder.Reset(&p.input, lenient)
	err := p.readValue(ownFields)
	p.catchUp()
	p.renameTokenVolume()
	return err
}

// catchUp adds to common what has been read since the last call.
func (p *podText) catchUp() {
	end := p.decoder.InputOffset()
	p.common, p.copied = append(p.common, p.source[p.copied:end]...), end
}

// readValue reads the next value, and takes the fields out of it.
func (p *podText) readValue(fields []ownField) (err error) {
	if fields == nil {
		_, err = p.decoder.ReadValue()
		return err
	}
	open, err := p.decoder.ReadToken()
	switch open.Kind() {
	case '[':
		for err == nil && p.decoder.PeekKind() != ']' {
			err = p.readValue(fields)
		}
	case '{':
		for seen := uint64(0); err == nil && p.decoder.PeekKind() != '}'; {
			err = p.readMember(fields, &seen)
		}
	default:
		return err
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
	}
	return err
}

// readMember reads a name and its value. seen has a bit for each of the fields that the object has had.
func (p *podText) readMember(fields []ownField, seen *uint64) error {
	quoted, err := p.decoder.ReadValue()
	if err != nil {
		return err
	}
	name := quoted[1 : len(quoted)-1]
	i := slices.IndexFunc(fields, func(f ownField) bool { return f.name == string(name) })
	switch {
	case i < 0 && bytes.IndexByte(name, '\\') < 0:
		return p.readValue(nil)
	case i < 0 || *seen&(1<<i) != 0:
		return errUnusualName
	}
	*seen |= 1 << i
	if fields[i].part == partCommon {
		return p.readValue(fields[i].within)
	}
	p.catchUp()
	start := len(p.common)
	if err := p.readValue(fields[i].within); err != nil {
		return err
	}
	p.catchUp()
	p.take(fields[i].part, bytes.TrimLeft(p.common[start:], ": \t\r\n"))
	p.common = append(p.common[:start], ":null"...)
	return nil
}

// take copies the value that has just been read.
func (p *podText) take(part part, value []byte) {
	if part != partTransitionTime {
		p.own[part] = append(p.own[part][:0], value...)
		return
	}
	_, conditions := p.decoder.StackIndex(p.decoder.StackDepth() - 1)
	for len(p.transitionTimes) < int(conditions)-1 {
		p.transitionTimes = append(p.transitionTimes, nil)
	}
	end := p.decoder.InputOffset()
	p.transitionTimes = append(p.transitionTimes, p.source[int(end)-len(value):end])
}

// tokenVolumePrefix starts the name of the volume that the API server gives to nearly every pod, and that is not kept.
// Five random characters follow it.
//
// Upstream: plugin/pkg/admission/serviceaccount.ServiceAccountVolumeName
var tokenVolumePrefix = []byte("kube-api-access-")

// renameTokenVolume gives that volume the same name in all pods.
func (p *podText) renameTokenVolume() {
	for rest := p.common; len(rest) > 0; {
		_, rest, _ = bytes.Cut(rest, tokenVolumePrefix)
		if bytes.IndexAny(rest, `"\`) == generatedSuffix {
			copy(rest, "xxxxx")
		}
	}
}
