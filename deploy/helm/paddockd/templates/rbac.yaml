apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ include "paddockd.sandboxes" . | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, list, update, delete] }
  {{- if eq .Values.sandboxes.network "proxy" }}
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ include "paddockd.sandboxes" . | quote }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }} }
