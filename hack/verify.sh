#!/usr/bin/env bash
# Fails if generating again changes any file. Uncommitted work is allowed.
set -euo pipefail
cd "$(dirname "$0")/.."

GIT_INDEX_FILE=$(mktemp -u)
trap 'rm -f "$GIT_INDEX_FILE"' EXIT
export GIT_INDEX_FILE
snapshot() { git add -A && git write-tree; }

before=$(snapshot)
env -u GIT_INDEX_FILE make generate
env -u GIT_INDEX_FILE go mod tidy
if ! git --no-pager diff --exit-code --stat "$before" "$(snapshot)"; then
  echo "These files were out of date. They have been written again: commit them." >&2
  exit 1
fi
