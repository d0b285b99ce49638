# Sourced before a page's commands, so that they run as written, but at the quick preset.

trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT

run_quick() {
  if [[ " $* " == *" preset "* ]]; then command "$@"; else command "$@" -p preset quick; fi
}

papermill() { run_quick papermill "$@"; }

wordcues() {
  case $1 in
    run | sweep) run_quick wordcues "$@" ;;
    *) command wordcues "$@" ;;
  esac
}

make() {
  case $1 in
    book) command make "$@" PRESET=quick ;;
    lab) check_lab_starts ;;
    # These run the tests themselves, or take too long: check only that the targets resolve.
    test | test-installed | bench | timings | calibrate | voices | recognise) command make --dry-run "$@" ;;
    *) command make "$@" ;;
  esac
}

# Start JupyterLab, and stop it once it is serving.
check_lab_starts() {
  local jupyter_directory
  jupyter_directory=$(mktemp -d)
  echo '{"ServerApp": {"allow_root": true, "open_browser": false, "ip": "127.0.0.1"},
    "LabApp": {"open_browser": false}}' >"$jupyter_directory/jupyter_config.json"
  JUPYTER_CONFIG_DIR=$jupyter_directory JUPYTER_RUNTIME_DIR=$jupyter_directory \
    command make lab >"$jupyter_directory/log" 2>&1 &
  until grep -q "is running at" "$jupyter_directory/log"; do
    kill -0 $! || { cat "$jupyter_directory/log"; return 1; }
    sleep 1
  done
  kill $!
}

# The clone exists already, and there is no display for a browser.
git() { [[ $1 == clone ]] || command git "$@"; }
cd() { [[ $1 == wordcues ]] || command cd "$@"; }
open() { test -f "$1"; }
xdg-open() { test -f "$1"; }

command -v micromamba >/dev/null || micromamba() { echo "skipped: micromamba is not installed"; }
