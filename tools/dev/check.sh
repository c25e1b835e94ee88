# shellcheck shell=bash
# Run one of the slow checks, such as the sanitizers. With no argument, list them.
run_script tools/checks "./dev check CHECK" "$@"
