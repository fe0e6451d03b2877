apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "paddockd.selector" . | nindent 4 }}
  ports:
    - { name: api, port: {{ .Values.service.port }}, targetPort: api }
{{- if .Values.allowFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "paddockd.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.allowFrom }}
      ports: [{ port: api }]
{{- end }}
