{{- if not .Values.controllerOnly }}
# The right to patch a webhook configuration is the right to see or change any object. This leaves only what podballast needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "podballast.metadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        resourceNames: [podballast]
  matchConditions:
    - name: is-podballast
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:podballast" .Release.Namespace | toJson }}
  variables:
    # The webhooks whose reach the update changes.
    - name: moved
      expression: >-
        object.webhooks.filter(after, !oldObject.webhooks.exists(before, before.name == after.name
          && before.?rules == after.?rules && before.?namespaceSelector == after.?namespaceSelector))
  validations:
    - message: podballast may change only the rules, namespaces, path and certificate of its webhooks
      expression: >-
        object.metadata.?annotations == oldObject.metadata.?annotations
        && object.webhooks.size() == oldObject.webhooks.size()
        && object.webhooks.all(after, oldObject.webhooks.exists(before, before.name == after.name
          && before.failurePolicy == after.failurePolicy && before.matchPolicy == after.matchPolicy
          && before.sideEffects == after.sideEffects && before.timeoutSeconds == after.timeoutSeconds
          && before.?objectSelector == after.?objectSelector && before.?matchConditions == after.?matchConditions
          && before.clientConfig.?url == after.clientConfig.?url
          && before.clientConfig.?service.?namespace == after.clientConfig.?service.?namespace
          && before.clientConfig.?service.?name == after.clientConfig.?service.?name
          && before.clientConfig.?service.?port == after.clientConfig.?service.?port))
    - message: podballast may point only its webhooks for pods, and only at pods
      expression: >-
        variables.moved.all(webhook, webhook.name.split(".")[0] in ["placement", "disruption", "deletion", "readiness", "surge"]
          && webhook.?rules.orValue([]).all(rule, rule.apiGroups == [""] && (webhook.name.startsWith("placement.")
            ? rule.operations == ["CREATE"] && rule.resources == ["pods"]
            : rule.resources.all(resource, resource in ["pods", "pods/eviction", "pods/resize", "pods/status"]))))
    - message: podballast must name the namespaces that it reaches, and leave out kube-system and its own
      expression: >-
        variables.moved.all(webhook, webhook.?rules.orValue([]).size() == 0
          || webhook.?namespaceSelector.?matchExpressions.orValue([]).exists(requirement,
            requirement.key == "kubernetes.io/metadata.name" && requirement.operator == "In"
            && !requirement.values.exists(name, name in {{ list "kube-system" .Release.Namespace | toJson }})))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "podballast.metadata" . | nindent 2 }}
spec:
  policyName: podballast
  validationActions: [Deny]
{{- end }}
