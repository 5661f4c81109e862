# Apply this once the job in kubernetes-batch.yaml has ended. It succeeds only if every task completed.
apiVersion: batch/v1
kind: Job
metadata:
  name: errand-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: errand
          image: YOUR-IMAGE
          workingDir: /data/out
          command:
            - sh
            - -c
            - exec errand batch merge /data/tasks.jsonl shard-*.jsonl --out results.jsonl --junit junit.xml --report report.html
          volumeMounts:
            - {name: work, mountPath: /data}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: errand-work}
