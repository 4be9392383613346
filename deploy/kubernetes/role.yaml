# All that a driver in a pod needs to run executors in its own namespace.
apiVersion: v1
kind: ServiceAccount
metadata: { name: rdd-driver }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: rdd-driver }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, list, delete] }
  - { apiGroups: [""], resources: [secrets], verbs: [create, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: rdd-driver }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: rdd-driver }
subjects: [{ kind: ServiceAccount, name: rdd-driver }]
