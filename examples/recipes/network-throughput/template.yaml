# One TCP stream between two pods, first one way and then the other. Each pod reports what it has received.
# It needs only busybox. On a link of more than a few Gbit/s, the CPU sets the number.
#
# A NetworkPolicy in the namespace must let these pods reach each other on ports 5201 and 5202.
apiVersion: v1
kind: PodTemplate
metadata:
  name: network-throughput
  namespace: node-tests
template:
  spec:
    automountServiceAccountToken: false
    terminationGracePeriodSeconds: 1
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile: {type: RuntimeDefault}
    containers:
    - name: link
      image: docker.io/library/busybox:1.37
      command:
      - sh
      - -ec
      - |
        trap 'exit 1' TERM

        # These two run with the connection as their input and output. The receiver hangs up after 3 seconds.
        # A block of 125,000 bytes is a megabit.
        send='timeout 20 dd if=/dev/zero bs=125000 2>/dev/null; exit 0'
        receive='
          read -r began _ </proc/uptime
          blocks=$(exec 2>/dev/null; timeout 3 dd bs=125000 | dd of=/dev/null bs=125000 iflag=fullblock 2>&1)
          read -r ended _ </proc/uptime
          awk "BEGIN { printf \"mbps=%.1f\n\", ${blocks%%+*} / ($ended - $began) }" >/dev/termination-log'

        # The shell acts on a signal only while it waits for a command in the background.
        run() { "$@" & wait $!; }

        listen() { run nc -l -p "$1" -e sh -c "$2"; }

        # Rank 0 may not listen yet.
        connect() {
          for _ in 1 2 3; do
            run nc -w 2 "$MASTER_ADDR" "$1" -e sh -c "$2" && return
            run sleep 1
          done
          echo "cannot connect to the pod on node $PEER_NODE"
          exit 1
        }

        if [ "$RANK" = 0 ]; then
          listen 5201 "$send"
          listen 5202 "$receive"
        else
          connect 5201 "$receive"
          connect 5202 "$send"
        fi
      resources:
        requests: {cpu: 100m, memory: 16Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
