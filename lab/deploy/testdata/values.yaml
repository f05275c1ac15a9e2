scheduler:
  config:
    profiles:
      - pluginConfig:
          - name: NodeResourcesFit
            args: {scoringStrategy: {type: MostAllocated}}
rebalancer:
  enabled: true
  every: 1s
  extraArgs: [--namespace=default]
  policy:
    profiles:
      - name: affinity
        pluginConfig:
          - name: RemovePodsViolatingNodeAffinity
            args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}
        plugins:
          deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}
