# Writes to the disk that holds the node's emptyDir volumes, and reads it back past the page cache.
apiVersion: v1
kind: PodTemplate
metadata:
  name: disk-smoke-test
  namespace: node-tests
template:
  spec:
    automountServiceAccountToken: false
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile: {type: RuntimeDefault}
    containers:
    - name: disk
      image: docker.io/library/busybox:1.37
      command:
      - sh
      - -ec
      - |
        set -o pipefail
        written=$(head -c 268435456 /dev/urandom | tee /scratch/data | md5sum)
        sync /scratch/data
        read=$(dd if=/scratch/data bs=1M iflag=direct | md5sum)
        [ "$written" = "$read" ] || { echo "the disk gave back other data than it took"; exit 1; }
      resources:
        requests: {cpu: 50m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
      - {name: scratch, mountPath: /scratch}
    volumes:
    - {name: scratch, emptyDir: {}}
