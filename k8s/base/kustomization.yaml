# Needs Postgres, Redis and a Secret named paddock: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: paddock
resources:
  - namespace.yaml
  - gateway.yaml
  - network-policies.yaml
  - ../worker
configMapGenerator:
  - name: paddock
    literals:
      - PADDOCK_PUBLIC_URL=http://127.0.0.1:8080
      # The pods' terminationGracePeriodSeconds must stay over this plus 10.
      - PADDOCK_DRAIN_SECONDS=30
