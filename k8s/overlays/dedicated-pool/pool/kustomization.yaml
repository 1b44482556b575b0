apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: paddock
nameSuffix: -dedicated
resources:
  - ../../../worker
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
