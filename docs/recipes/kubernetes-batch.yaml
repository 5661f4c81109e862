# Runs /data/tasks.jsonl on the checkout /data/repo, in four pods. It needs:
#   - an image with errand, git and what your tasks build with, in place of YOUR-IMAGE;
#   - a ReadWriteMany claim named errand-work, that user 1000 can write to, with those two on it;
#   - a secret named errand-keys, with a key such as ANTHROPIC_API_KEY.
# A pod that is killed or evicted is replaced, and the new one skips the tasks that completed.
apiVersion: batch/v1
kind: Job
metadata:
  name: errand-batch
spec:
  completionMode: Indexed
  completions: 4 # also in --shard below
  parallelism: 4
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # A bad line, key or quota, or a spent budget, would be no better the next time.
      - action: FailIndex
        onExitCodes: {containerName: errand, operator: In, values: [2, 3]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: errand
          image: YOUR-IMAGE
          workingDir: /data/repo
          command: [errand, batch, /data/tasks.jsonl]
          args:
            - --shard=$(SHARD)/4
            - --out=/data/out/shard-$(SHARD).jsonl
            - --patch-dir=/data/out/patches
            - --jobs=8
            - --max-total-cost=25
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - {name: HOME, value: /scratch/home}
            - {name: TMPDIR, value: /scratch}
          envFrom:
            - secretRef: {name: errand-keys}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: work, mountPath: /data}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: errand-work}
        - name: scratch
          emptyDir: {}
