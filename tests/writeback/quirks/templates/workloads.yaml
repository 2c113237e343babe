{{- /* Its own tolerations hide the global ones. */}}
{{- include "head" (list "Deployment" "api") }}
      nodeSelector: {{ toJson .Values.api.nodeSelector }}
      tolerations: {{ toJson (.Values.api.tolerations | default .Values.global.tolerations) }}

{{- /* Any affinity replaces the chart's own. */}}
{{- include "head" (list "Deployment" "web") }}
      nodeSelector: {{ toJson ((.Values.web).nodeSelector) }}
      tolerations: {{ toJson .Values.global.tolerations }}
      {{- if .Values.web.affinity }}
      affinity: {{ toJson .Values.web.affinity }}
      {{- else if eq .Values.web.podAntiAffinity "soft" }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, podAffinityTerm: {topologyKey: zone}}
      {{- end }}

{{- /* Random names, a shared key and no nodeSelector. */}}
{{- range list "migrate" "seed" }}
{{- include "head" (list "Deployment" (printf "%s-%s" . (randAlpha 5 | lower))) }}
      affinity: {nodeAffinity: {{ toJson $.Values.nodeAffinity }}}
      tolerations: {{ toJson $.Values.global.tolerations }}
{{- end }}

{{- with .Values.indirect }}
{{- include "head" (list "StatefulSet" "indirect") }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson (concat (list (dict "key" "fixed" "operator" "Exists")) (.tolerations | default list)) }}
{{- end }}

{{- include "head" (list "DaemonSet" "texts") }}
      tolerations: {{ tpl .Values.texts.tolerations . | nindent 8 }}

{{- range .Values.groups }}
{{- include "head" (list "Deployment" (printf "group-%s" .name)) }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
{{- end }}

{{- /* A selector without tolerations would strand it. */}}
{{- include "head" (list "Deployment" "proxy") }}
      nodeSelector: {{ toJson .Values.proxyNodeSelector }}

{{- if .Values.fragile.nodeSelector }}{{ fail "this key is gone" }}{{ end }}
