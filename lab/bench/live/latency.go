package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// steadyRate is in pods a second.
const steadyRate = 100

// samples are times from sending a request to seeing the binding that it causes.
type samples []time.Duration

// percentile takes the nearest rank.
func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

type latencyRow struct {
	scheduler, what string
	samples         samples
	target          time.Duration // for the median; 0 if there is none
}

// A probe times one running scheduler with copies of one pod.
type probe struct {
	*cluster
	*observer
	template *v1.Pod
	prefix   string
}

// latencies leaves its pods behind, so it comes last.
func (c *cluster) latencies(ctx context.Context, template *v1.Pod, opts options) (rows []latencyRow, err error) {
	o, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	defer o.stop()
	for _, s := range []scheduler{upstream, berth} {
		log.Printf("timing %s's latency", s.name)
		p := probe{c, o, template, s.name}
		if _, err := s.during(ctx, c, func(ctx context.Context) error {
			measured, err := p.measure(ctx, s, opts)
			rows = append(rows, measured...)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (p probe) measure(ctx context.Context, s scheduler, opts options) ([]latencyRow, error) {
	if _, err := p.steady(ctx, "warm", 1); err != nil { // the scheduler has synced once this is bound
		return nil, err
	}
	steady, err := p.steady(ctx, "steady", max(1, int(opts.steady.Seconds()*steadyRate)))
	if err != nil {
		return nil, err
	}
	alone, err := p.labels(ctx, "alone", opts.trials)
	if err != nil {
		return nil, err
	}
	rows := []latencyRow{
		{s.name, fmt.Sprintf("Creating a pod, at %d pods/s", steadyRate), steady, 0},
		{s.name, "Labelling a node", alone, 0},
	}
	if s.name != berth.name {
		return rows, nil
	}
	if err := p.refuse(ctx, p.selecting("hopeless", opts.hopeless)); err != nil {
		return nil, err
	}
	beside, err := p.labels(ctx, "beside", opts.trials)
	rows[1].target = labelTarget
	return append(rows, latencyRow{s.name, fmt.Sprintf("Labelling a node, beside %d hopeless pods", opts.hopeless), beside, labelTarget}), err
}

func (p probe) copies(group string, n int) []*v1.Pod {
	pods := make([]*v1.Pod, n)
	for i := range pods {
		pods[i] = p.template.DeepCopy()
		pods[i].Name = fmt.Sprintf("%s-%s-%d", p.prefix, group, i)
	}
	return pods
}

// selecting returns pods that each need a node labelled with their own name.
func (p probe) selecting(group string, n int) []*v1.Pod {
	pods := p.copies(group, n)
	for _, pod := range pods {
		pod.Spec.NodeSelector = map[string]string{pod.Name: "wanted"}
	}
	return pods
}

// steady creates pods on a timetable that does not wait for a slow server.
func (p probe) steady(ctx context.Context, group string, n int) (samples, error) {
	pods, began := p.copies(group, n), time.Now()
	due := func(i int) time.Time { return began.Add(time.Duration(i) * time.Second / steadyRate) }
	var creating errgroup.Group
	for i := range pods {
		time.Sleep(time.Until(due(i)))
		creating.Go(func() error { return p.create(ctx, pods[i:i+1]) })
	}
	if err := creating.Wait(); err != nil {
		return nil, err
	}
	times := make(samples, n)
	for i, pod := range pods {
		at, err := p.awaitBound(ctx, pod.Name)
		if err != nil {
			return nil, err
		}
		times[i] = at.Sub(due(i))
	}
	return times, nil
}

// refuse creates pods and waits until the scheduler has said no to each.
func (p probe) refuse(ctx context.Context, pods []*v1.Pod) error {
	if err := p.create(ctx, pods); err != nil {
		return err
	}
	return p.await(ctx, "the refusals", func() bool {
		return !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return !p.refused[pod.Name] })
	})
}

func (p probe) labels(ctx context.Context, group string, trials int) (times samples, _ error) {
	pods := p.selecting(group, trials)
	if err := p.refuse(ctx, pods); err != nil {
		return nil, err
	}
	for i, pod := range pods {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"wanted"}}}`, pod.Name)
		began := time.Now()
		if _, err := p.Client.CoreV1().Nodes().Patch(ctx, p.nodes[i%len(p.nodes)].Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return nil, err
		}
		at, err := p.awaitBound(ctx, pod.Name)
		if err != nil {
			return nil, err
		}
		times = append(times, at.Sub(began))
	}
	return times, nil
}
