# Runs a driver in the cluster. Name your image in both places.
apiVersion: batch/v1
kind: Job
metadata: { name: rdd-job }
spec:
  backoffLimit: 0
  # Deleting the driver's pod also deletes whatever a killed driver has left.
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: rdd-driver
      restartPolicy: Never
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: driver
          image: registry.example/job:1
          args: ["s3://bucket/input"]
          resources: { requests: { cpu: 1, memory: 1Gi } }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          env: # and the AWS_* variables, which only the driver needs
            - { name: RDD_MASTER, value: k8s }
            - { name: RDD_K8S_IMAGE, value: "registry.example/job:1" }
            - { name: RDD_EXECUTORS, value: "1..10" }
            - { name: RDD_EXECUTOR_CORES, value: "4" }
