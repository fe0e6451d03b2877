{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.secrets.tls) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "paddockd.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  progressDeadlineSeconds: 1200
  template:
    metadata:
      labels: {{- merge (include "paddockd.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- /* The server reads its files only at its start. */}}
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: true
      {{- /* A Service named paddockd would otherwise set variables that begin as the server's own do. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: paddockd
          image: {{ required "image: name your build of deploy/docker/paddockd.Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          {{- /* A first key would stay in the Pod's log. */}}
          args: [serve, --config, /etc/paddockd/paddockd.toml, --no-first-key]
          env:
            - name: PADDOCKD_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ required "secrets.database: name a Secret whose key url holds the database's URL" .Values.secrets.database | quote }}
                  key: url
            - { name: HOME, value: /var/lib/paddockd/home }
          {{- with .Values.secrets.env }}
          envFrom:
            {{- range . }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          {{- end }}
          ports:
            - { name: api, containerPort: 7420 }
          {{- /* A start waits for a trial sandbox, and so for a node and two pulls. */}}
          startupProbe:
            httpGet: { path: /health, port: api, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: { path: /health, port: api, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- /* Not /health: a restart does not bring a database back. */}}
          livenessProbe:
            httpGet: { path: /openapi.json, port: api, scheme: {{ $scheme }} }
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          {{- /* The Service stops sending requests before the server stops taking them. */}}
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/paddockd, readOnly: true }
            - { name: master-key, mountPath: /run/secrets/master, readOnly: true }
            - { name: data, mountPath: /var/lib/paddockd }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.secrets.tls }}
            - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
            {{- end }}
            {{- if .Values.storageClaim }}
            - { name: storage, mountPath: /var/lib/storage }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ .Release.Name | quote }} }
        - name: master-key
          secret:
            secretName: {{ required "secrets.masterKey: name a Secret whose key master.key holds the master key" .Values.secrets.masterKey | quote }}
            items: [{ key: master.key, path: master.key }]
            defaultMode: 288 # 0440
        - name: data
          emptyDir: { sizeLimit: {{ .Values.dataSize }} }
        - name: tmp
          emptyDir: {}
        {{- with .Values.secrets.tls }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 288 }
        {{- end }}
        {{- with .Values.storageClaim }}
        - name: storage
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "paddockd.selector" . | nindent 14 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
