apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: paddock, app.kubernetes.io/component: worker, paddock/pool: default }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: paddock, app.kubernetes.io/component: worker, paddock/pool: default }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      # Kubernetes unmasks /proc only for a pod with a user namespace of its own.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise every start would walk all workspaces, and change their files' modes.
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: paddock, app.kubernetes.io/component: worker, paddock/pool: default }
      containers:
        - name: worker
          image: paddock
          args: [worker]
          envFrom:
            - configMapRef: { name: paddock }
            - secretRef: { name: paddock }
          env:
            - { name: PADDOCK_WORKER_PORT, value: '8081' }
            # Only gateways need it, and an empty variable counts as unset.
            - { name: PADDOCK_OPERATOR_KEY, value: '' }
            - name: PADDOCK_WORKER_POOL
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['paddock/pool']" }
          ports:
            - { name: metrics, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          # These cover the worker and all its sandboxes together.
          resources:
            requests: { cpu: '2', memory: 4Gi }
            limits: { memory: 8Gi }
          # bubblewrap needs no capability, but the defaults refuse its namespaces, its mounts and its fresh /proc.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
            procMount: Unmasked
          volumeMounts:
            - { name: workspaces, mountPath: /var/lib/paddock }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: workspaces, persistentVolumeClaim: { claimName: workspaces } }
        - { name: tmp, emptyDir: { sizeLimit: 1Gi } }
---
# Any worker of a pool may take any of its sessions, so all of them mount it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: workspaces
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: worker }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  # A worker that stops takes its background jobs with it, so they go slowly.
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - { type: Pods, value: 1, periodSeconds: 300 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: paddock, app.kubernetes.io/component: worker, paddock/pool: default }
