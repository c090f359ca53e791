# kured reads no condition and no label. It reboots a node that has the file /var/run/reboot-required.
# This agent keeps that file there while the node is asked to reboot.
#
# It runs before it is needed, as a node that has a fault may start no new pod.
apiVersion: v1
kind: ServiceAccount
metadata: {name: reboot-agent, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reboot-agent}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reboot-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reboot-agent}
subjects:
- {kind: ServiceAccount, name: reboot-agent, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: reboot-agent, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: reboot-agent}
  template:
    metadata:
      labels: {app: reboot-agent}
    spec:
      serviceAccountName: reboot-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      terminationGracePeriodSeconds: 1
      tolerations:
      - {operator: Exists, effect: NoSchedule}
      containers:
      - name: agent
        image: docker.io/curlimages/curl:8.11.1
        command:
        - sh
        - -uc
        - |
          account=/var/run/secrets/kubernetes.io/serviceaccount
          file=/host/run/reboot-required
          ours="requested by the Node Readiness Controller"
          boot=$(cat /host/boot_id) || exit
          host=$KUBERNETES_SERVICE_HOST
          case $host in *:*) host="[$host]" ;; esac

          # The label's value is the boot ID to leave. After the reboot the label may still be there, with the old
          # one, and must not reboot the node again. So this lists the node only if the value is its own boot ID.
          list() {
            curl -sSfg --max-time 10 --cacert $account/ca.crt -H "Authorization: Bearer $(cat $account/token)" \
              -G "https://$host:$KUBERNETES_SERVICE_PORT/api/v1/nodes" -d resourceVersion=0 \
              -d "fieldSelector=metadata.name=$NODE" -d "labelSelector=readiness.k8s.io/reboot-requested=$boot"
          }

          while :; do
            if answer=$(list); then
              case $answer in
              *"$boot"*) [ -e $file ] || echo "$ours" | tee $file ;;
              # Leave a file that a package upgrade has written, or needs too.
              *) if grep -qsx "$ours" $file && [ ! -e $file.pkgs ]; then rm -v $file; fi ;;
              esac
            fi
            sleep "$PERIOD"
          done
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: PERIOD, value: "30"}
        resources:
          requests: {cpu: 5m, memory: 16Mi}
        securityContext:
          runAsUser: 0 # The host's /var/run is root's.
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        - {name: run, mountPath: /host/run}
        - {name: boot-id, mountPath: /host/boot_id, readOnly: true}
      volumes:
      # It has the container runtime's socket too, so trust this image as you do kured's.
      - {name: run, hostPath: {path: /var/run, type: Directory}}
      # The file that the kubelet reads. Where a node is itself a container, a pod's own /proc has another ID.
      - {name: boot-id, hostPath: {path: /proc/sys/kernel/random/boot_id}}
