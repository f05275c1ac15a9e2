package cli

import (
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/explain"
	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/internal/sim"
)

func newExplainCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (POD | KIND/NAME)",
		Short: "Say why a pod goes to one node, or to none",
		Long: `Explain gives every node's verdict on one pod: each rule that refuses it, or its score by rule.
If no node fits, it shows the preemption that would follow.

For a workload it takes the first pod without a node, or else the next one that would be made. A
bound pod is judged as if it were taken off its node. Files and steps are applied first.

` + sourceHelp + `

Exit codes: 0 a node fits; 1 none does; 2 berth cannot answer.`,
		Example: `  # Why is this pod of the current context Pending?
  berth explain web-7c9d5f6b8-x2k4q -n shop

  # Why would this pod get no node?
  berth explain -f examples/pending.yaml trainer

  # Where would the next replica go, and by what margin?
  berth explain --snapshot prod.json deployment/web`,
		Args: oneSubject("a pod, or a workload as in deployment/web"),
	}
	flags, output := newScenarioFlags(cmd, kube), newOutputWithPage(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer output.begin(cmd)()
		scenario, err := flags.read(cmd)
		if err != nil {
			return err
		}
		output.follow(scenario)
		answer, err := scenario.explain(args, output.atRest)
		if err != nil {
			return err
		}
		return output.print(cmd, report.Explanation{Explanation: answer})
	}
	return cmd
}

func (s *scenario) explain(args []string, atRest func(*sim.Cluster)) (explain.Explanation, error) {
	subject, err := parseSubject(args, s.options.Namespace)
	if err != nil {
		return explain.Explanation{}, err
	}
	question := explain.Question{Subject: subject}
	var cluster *sim.Cluster
	options := s.options
	options.BeforePreempting = func(pod *v1.Pod) { question.BeforePreempting(cluster, pod) }
	if cluster, err = sim.New(s.objects, options); err != nil {
		return explain.Explanation{}, err
	}
	// Without a change, Pending pods are judged as they stand instead of being placed.
	if len(s.files)+len(s.steps) > 0 {
		if _, err := cluster.Run(s.files, s.steps); err != nil {
			return explain.Explanation{}, err
		}
	}
	atRest(cluster)
	answer, err := question.Answer(cluster)
	answer.Warnings = slices.Concat(s.warnings, answer.Warnings)
	return answer, withHint(err, cluster, subject)
}
