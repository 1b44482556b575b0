# One pool of workers, with its volume. The label paddock/pool names the pool.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
