# The step of action.yml.
set -euo pipefail

if ! command -v podballast >/dev/null; then
  # From its own folder, so that the checked repository's Cargo settings have no say. LTO would only slow the build.
  (cd "$GITHUB_ACTION_PATH" && CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 \
    cargo install --locked --path host --root "$RUNNER_TEMP/podballast")
  PATH=$RUNNER_TEMP/podballast/bin:$PATH
fi

arguments=(--output=github "--fail-on=$LINT_FAIL_ON")

# each FLAG LINES
each() {
  local line
  while IFS= read -r line; do
    if [[ -n $line ]]; then arguments+=("$1=$line"); fi
  done <<<"${2//$'\r'/}"
}

# Without a path, lint would read a cluster.
[[ $LINT_PATH == *[![:space:]]* ]] || LINT_PATH=.
each --filename "$LINT_PATH"
each --exclude "$LINT_EXCLUDE"
each --values "$LINT_VALUES"
if [[ $LINT_ENABLE_HELM == true ]]; then arguments+=(--enable-helm); fi

exec podballast lint "${arguments[@]}"
