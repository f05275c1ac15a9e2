# Evens out the requested CPU, and restarts pods that crash again and again.
#
#   berth rebalance --nodes 3 -f examples/shop.yaml --policy examples/rebalance-policy.yaml
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 5
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args:
          noEvictionPolicy: Mandatory
          podProtections:
            extraEnabled: [PodsWithPVC]
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20}
          targetThresholds: {cpu: 60}
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 50
    plugins:
      balance:
        enabled: [LowNodeUtilization]
      deschedule:
        enabled: [RemovePodsHavingTooManyRestarts]
