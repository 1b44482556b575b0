apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: paddock
nameSuffix: -dedicated
resources:
  - ../../../pool
labels:
  - pairs: { paddock/pool: dedicated }
    includeSelectors: true
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: worker
      spec:
        template:
          spec:
            nodeSelector: { paddock/pool: dedicated }
            tolerations:
              - { key: paddock/pool, value: dedicated, effect: NoSchedule }
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: runner
      spec:
        template:
          spec:
            nodeSelector: { paddock/pool: dedicated }
            tolerations:
              - { key: paddock/pool, value: dedicated, effect: NoSchedule }
            containers:
              # The token decides a runner's pool.
              - name: runner
                env:
                  - name: PADDOCK_RUNNER_TOKEN
                    valueFrom:
                      secretKeyRef: { name: paddock-runner-dedicated, key: token }
