{{- if eq .Values.sandboxes.network "capture" }}
{{- $namespace := include "paddockd.sandboxes" . }}
{{- $name := printf "%s.%s" .Release.Name $namespace }}
# NET_ADMIN needs the privileged level of Pod security, at which the right to make a Pod is root on
# every node. This takes back all else that the level allows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ quote $namespace }} }
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - message: a sandbox's Pod may not share its node's namespaces or ports
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
        variables.containers.all(c, c.?ports.orValue([]).all(p, !has(p.hostPort)))
    - message: a sandbox's Pod may have only emptyDir volumes
      expression: object.spec.?volumes.orValue([]).all(v, has(v.emptyDir))
    - message: a sandbox's containers may have no privilege but what capture needs
      expression: >-
        variables.containers.all(c,
          !c.?securityContext.?privileged.orValue(false) && !c.?securityContext.?allowPrivilegeEscalation.orValue(true) &&
          'ALL' in c.?securityContext.?capabilities.?drop.orValue([]) &&
          c.?securityContext.?capabilities.?add.orValue([]).all(name, name in ['NET_ADMIN', 'SETPCAP', 'SETUID', 'SETGID']))
    - message: a sandbox's Pod must keep the runtime's own profiles
      expression: >-
        object.spec.?securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault' &&
        !has(object.spec.securityContext.appArmorProfile) && !object.spec.securityContext.?seLinuxOptions.?type.hasValue() &&
        object.spec.securityContext.?sysctls.orValue([]).all(s, s.name == 'net.ipv4.ip_unprivileged_port_start') &&
        object.metadata.?annotations.orValue({}).all(key, !key.startsWith('container.apparmor.security.beta.kubernetes.io/')) &&
        variables.containers.all(c, !has(c.securityContext) ||
          !has(c.securityContext.seccompProfile) && !has(c.securityContext.appArmorProfile) && !has(c.securityContext.windowsOptions) &&
          !c.securityContext.?seLinuxOptions.?type.hasValue() && c.securityContext.?procMount.orValue('Default') == 'Default') &&
        !has(object.spec.securityContext.windowsOptions)
    - message: a sandbox's Pod may have no probe or hook, which its node would send
      expression: >-
        variables.containers.all(c, !has(c.livenessProbe) && !has(c.readinessProbe) && !has(c.startupProbe) && !has(c.lifecycle))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "paddockd.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
