# One pool's workers and runners. The label paddock/pool names the pool.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - runner.yaml
  - worker.yaml
