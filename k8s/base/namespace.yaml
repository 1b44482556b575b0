apiVersion: v1
kind: Namespace
metadata:
  name: paddock
  labels:
    # No stricter level admits a pod without a seccomp profile, which runners must be. The others meet `restricted`.
    pod-security.kubernetes.io/enforce: privileged
