apiVersion: v1
kind: Service
metadata:
  name: thalweg
spec:
  selector: { app: thalweg }
  ports:
    - { name: redis, port: 6379 }
    - { name: http, port: 9121 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: thalweg
spec:
  serviceName: thalweg
  replicas: 1
  selector:
    matchLabels: { app: thalweg }
  template:
    metadata:
      labels: { app: thalweg }
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        # A new volume belongs to root, and this gives it to the daemon's group.
        fsGroup: 10001
        # Otherwise every start walks the whole store, and opens its files to the group.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: thalweg
          image: thalweg
          env:
            - name: THALWEG_REQUIREPASS
              valueFrom:
                secretKeyRef: { name: thalweg, key: password }
          ports:
            - { name: redis, containerPort: 6379 }
            - { name: http, containerPort: 9121 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
