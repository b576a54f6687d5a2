# All that Turnout may do in the cluster: discovery lists and watches pods. No other service needs an account.
#
# With --service-discovery-namespace, replace the ClusterRoleBinding by a RoleBinding to the same role in that namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: turnout-discovery
  namespace: turnout
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: turnout-discovery
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: turnout-discovery
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: turnout-discovery
subjects:
  - kind: ServiceAccount
    name: turnout-discovery
    namespace: turnout
