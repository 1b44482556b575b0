# The base, and a second pool of workers and runners on nodes of their own. Copy pool/ for each further one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - pool
