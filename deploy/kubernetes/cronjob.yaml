# Nightly, on several pods that share the sessions through Postgres. See docs/running.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rumen
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 43200
  jobTemplate:
    spec:
      # Equal, so that the Job succeeds only when every pod has.
      parallelism: 2
      completions: 2
      backoffLimit: 2
      activeDeadlineSeconds: 5400 # a run stops claiming work after an hour
      podFailurePolicy:
        rules:
          # Bad settings, or blocked until a person acts: a retry cannot help.
          - action: FailJob
            onExitCodes: { containerName: rumen, operator: In, values: [2, 3] }
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false # a Service named rumen would add RUMEN_* variables
          terminationGracePeriodSeconds: 60
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: rumen
              image: rumen:local # build the Dockerfile, push it to your registry and name it here
              args: [run, --once]
              envFrom: # every setting, also RUMEN_LLM, RUMEN_LEARN and their provider's key
                - secretRef: { name: rumen }
              resources:
                requests: { cpu: 500m, memory: 512Mi }
                limits: { memory: 4Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: tmp, mountPath: /tmp }
          volumes:
            - { name: tmp, emptyDir: {} }
