{{- define "paddockd.selector" -}}
app.kubernetes.io/name: paddockd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "paddockd.labels" -}}
{{ include "paddockd.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Whoever can make a Pod can mount every Secret beside it, so the server's are elsewhere. */}}
{{- define "paddockd.sandboxes" -}}
{{- $name := .Values.sandboxes.namespace | default (printf "%s-sandboxes" .Release.Namespace) }}
{{- if eq $name .Release.Namespace }}
{{- fail "sandboxes.namespace: must not be the release's, which holds the server's secrets" }}
{{- end }}
{{- $name }}
{{- end }}

{{/* One value, in TOML. Helm's own toToml writes 2 as 2.0, which is not an integer. */}}
{{- define "paddockd.value" -}}
{{- if kindIs "map" . }}
{{- $pairs := list }}
{{- range $key, $value := . }}
{{- $pairs = append $pairs (printf "%s = %s" (toJson $key) (include "paddockd.value" $value)) }}
{{- end }}
{{- printf "{%s}" (join ", " $pairs) }}
{{- else if kindIs "slice" . }}
{{- $items := list }}
{{- range . }}
{{- $items = append $items (include "paddockd.value" .) }}
{{- end }}
{{- printf "[%s]" (join ", " $items) }}
{{- else }}
{{- toJson . }}
{{- end }}
{{- end }}

{{- define "paddockd.config" -}}
{{- $v := .Values }}
{{- range $key, $instead := dict "listen" "service.port" "data" "dataSize" "database" "secrets.database" "vault" "secrets.masterKey" "tls" "secrets.tls or tlsEndedByProxy" "sandbox" "sandboxes.image" }}
{{- if hasKey $v.config $key }}
{{- fail (printf "config.%s: the chart sets this; use %s" $key $instead) }}
{{- end }}
{{- end }}
{{- range $key, $instead := dict "namespace" "sandboxes.namespace" "network" "sandboxes.network" "guest_image" "guestImage" "kubeconfig" "the chart's service account" }}
{{- if hasKey ($v.config.kubernetes | default dict) $key }}
{{- fail (printf "config.kubernetes.%s: the chart sets this; use %s" $key $instead) }}
{{- end }}
{{- end }}
{{- if eq (empty $v.storageClaim) (empty ($v.config.storage).url) }}
{{- fail "set one of config.storage.url and storageClaim" }}
{{- else if and (not $v.storageClaim) (not (hasPrefix "s3://" (toString $v.config.storage.url))) }}
{{- fail "config.storage.url: must begin with s3://; for a directory, set storageClaim" }}
{{- end }}
{{- if eq (empty $v.secrets.tls) (not $v.tlsEndedByProxy) }}
{{- fail "set one of secrets.tls and tlsEndedByProxy, or keys would cross the network in the clear" }}
{{- end }}
{{- $own := dict
  "vault" (dict "key_file" "/run/secrets/master/master.key")
  "tls" (ternary (dict "ended_by_proxy" true) (dict "cert_file" "/run/secrets/tls/tls.crt" "key_file" "/run/secrets/tls/tls.key") (empty $v.secrets.tls))
  "sandbox" (dict "backend" "kubernetes" "image" (required "sandboxes.image: name the image that sessions run in" $v.sandboxes.image))
  "kubernetes" (dict "namespace" (include "paddockd.sandboxes" .) "network" $v.sandboxes.network "guest_image" (required "guestImage: name your build of deploy/docker/guest.Dockerfile" $v.guestImage))
}}
{{- if $v.storageClaim }}
{{- $_ := set $own "storage" (dict "url" "/var/lib/storage") }}
{{- end -}}
listen = ":7420"
data = "/var/lib/paddockd/data"
{{- range $name, $table := mergeOverwrite (deepCopy $v.config) $own }}
{{- if not (kindIs "map" $table) }}
{{- fail (printf "config.%s: must be a table of paddockd.toml" $name) }}
{{- end }}

[{{ $name }}]
{{- range $key, $value := $table }}
{{ toJson $key }} = {{ include "paddockd.value" $value }}
{{- end }}
{{- end }}
{{- end }}
