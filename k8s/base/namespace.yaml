apiVersion: v1
kind: Namespace
metadata:
  name: paddock
  labels:
    # No stricter level admits a privileged container, which a runner is. The others meet `restricted`.
    pod-security.kubernetes.io/enforce: privileged
