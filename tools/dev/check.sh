# shellcheck shell=bash
# Run one of the slow checks, such as the sanitizers. With no argument, list them.
choose_script tools/checks "./dev check CHECK" "${1:-}"
shift
# shellcheck source=/dev/null
source "$script"
