apiVersion: v2
name: podballast
description: Disruption budgets, spreads and deletion protection on OpenKruise's objects
version: 0.3.0
appVersion: 0.3.0
# The webhooks use match conditions.
kubeVersion: ">=1.30.0-0"
