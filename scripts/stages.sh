# shellcheck shell=bash
# Runs checks as named stages, and prints each one's time and result when the script exits. Sourced by the scripts.

STAGE_RESULTS=$(mktemp)

# stage NAME COMMAND...: a failure is recorded, and the script goes on.
stage() {
  local TIMEFORMAT='%0R %0U %0S' times result=passed
  echo "== $1"
  # Bash ignores `set -e` inside any command whose status is tested, so the status is read afterwards.
  set +e
  { times=$({ time (set -e && "${@:2}" >&3 2>&3); } 2>&1); } 3>&1
  # shellcheck disable=SC2181
  (($? == 0)) || result=FAILED
  set -e
  echo "$result $(tail -n 1 <<<"$times") $1" >>"$STAGE_RESULTS"
}

# side_by_side FIRST SECOND: runs two functions made of stages. The second gets only the CPU time that the first leaves,
# and its output comes afterwards.
side_by_side() {
  local output second
  output=$(mktemp)
  (
    trap - INT
    renice -n 19 -p "$BASHPID" >/dev/null
    "$2"
  ) >"$output" 2>&1 &
  second=$!
  "$1"
  wait "$second"
  cat "$output" && rm "$output"
}

stop_if_a_stage_failed() { ! grep -q ^FAILED "$STAGE_RESULTS" || exit 1; }

report_stages() {
  local status=$? result elapsed user system name
  printf '\n%-28s %8s %8s\n' Stage Seconds CPU
  while read -r result elapsed user system name; do
    printf '%-28s %8d %8d  %s\n' "$name" "$elapsed" $((user + system)) "$result"
    [[ $result == passed ]] || status=1
  done <"$STAGE_RESULTS"
  printf '%-28s %8d\n' "In all" "$SECONDS"
  rm "$STAGE_RESULTS"
  exit "$status"
}
trap report_stages EXIT
