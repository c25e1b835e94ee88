#!/usr/bin/env bash
# Runs devreg-swap from the source tree.
exec python3 "$(dirname "$(readlink -f "$0")")/../swap/launcher.py" "$@"
