{{- if .Values.sandboxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "paddockd.sandboxes" . | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ ternary "restricted" "privileged" (eq .Values.sandboxes.network "proxy") }}
---
{{- end }}
# With proxy this is all that closes a sandbox. With capture it is a second wall.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ include "paddockd.sandboxes" . | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { paddock.role: sandbox }
  policyTypes: [Ingress, Egress]
