#!/usr/bin/env bash
# Builds etcd, kube-apiserver, kubectl and kube-scheduler into the folder $1.
set -euo pipefail
out=$1
cd "$(dirname "$0")"

version=$(go list -m -f '{{.Version}}' k8s.io/kubernetes)
IFS=. read -r major minor _ <<<"${version#v}"
package=k8s.io/component-base/version
ldflags="-s -w -X $package.gitVersion=$version -X $package.gitMajor=$major -X $package.gitMinor=$minor"

echo "Building Kubernetes $version and etcd from source, once. It takes about 7 minutes on 2 cores."
echo "  etcd"
go build -ldflags '-s -w' -o "$out/etcd" go.etcd.io/etcd/server/v3
# The Makefile takes kube-scheduler as the sign of a finished build, so it goes last.
for command in kube-apiserver kubectl kube-scheduler; do
  echo "  $command"
  go build -ldflags "$ldflags" -o "$out/$command" "k8s.io/kubernetes/cmd/$command"
done
