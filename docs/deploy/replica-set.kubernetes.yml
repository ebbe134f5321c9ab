# A replica set of three, in place of kubernetes.yml. docs/reference/deployment.md says how to start it.

# For clients. It leads to any member that is ready, and a follower relays to the leader.
apiVersion: v1
kind: Service
metadata:
  name: thalweg
spec:
  selector: { app: thalweg }
  ports:
    - { name: redis, port: 6379 }
    - { name: sentinel, port: 26379 }
---
# It gives each member its name.
apiVersion: v1
kind: Service
metadata:
  name: thalweg-members
spec:
  clusterIP: None
  # No member is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: { app: thalweg }
  ports:
    - { name: peer, port: 8001 }
    - { name: http, port: 9121 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: thalweg
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: thalweg }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: thalweg
spec:
  serviceName: thalweg-members
  # Scaling adds no member and removes none: that takes REPLICASET ADD or REMOVE.
  replicas: 3
  # The set forms only when all three run, so no pod may wait for another to be ready.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: { app: thalweg }
  template:
    metadata:
      labels: { app: thalweg }
    spec:
      # A leader hands over before it stops, and every member makes a checkpoint.
      terminationGracePeriodSeconds: 60
      # The Services' variables would start with THALWEG_, as settings do.
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: thalweg }
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: { app: thalweg }
      securityContext:
        runAsNonRoot: true
        # New volumes and the secret's files belong to root, and this gives them to the daemon's group.
        fsGroup: 10001
        # Otherwise every start walks the whole store, and opens its files to the group.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: thalweg
          image: thalweg
          args:
            - --replica-set=thalweg-0.$(DOMAIN):8001,thalweg-1.$(DOMAIN):8001,thalweg-2.$(DOMAIN):8001
            # A new pod's name may not resolve yet.
            - --announce-peer-address=$(POD).$(DOMAIN):8001
            - --peer-port=8001
            - --sentinel-port=26379
            - --peer-secret-file=/etc/thalweg/peer-secret
            - --requirepass-file=/etc/thalweg/password
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: DOMAIN
              value: thalweg-members.$(NAMESPACE).svc
          ports:
            - { name: redis, containerPort: 6379 }
            - { name: sentinel, containerPort: 26379 }
            - { name: peer, containerPort: 8001 }
            - { name: http, containerPort: 9121 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            # No member is ready during an election, which must not empty the Service.
            periodSeconds: 2
            failureThreshold: 3
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /etc/thalweg, readOnly: true }
      volumes:
        - name: secrets
          # The mode is 0440.
          secret: { secretName: thalweg, defaultMode: 288 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
