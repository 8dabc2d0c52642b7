# shellcheck shell=bash
# Shared by the steps. Sourcing it moves to the repository's root and provides
# $scratch, a directory that is removed on exit.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# A build with the profile would compile every package once more.
export GOFLAGS="${GOFLAGS:-} -pgo=off"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/warren-ci
scratch=$(mktemp -d)
broker_pid=
tunnel_pids=()

die() {
  echo "$0: $*" >&2
  exit 1
}

need() {
  command -v "$1" >/dev/null || die "$1 is not on PATH; docs/development.md lists what each step needs"
}

# sources PATTERN... lists the files that git tracks or would track.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@"
}

# limited COMMAND... turns a hang into a failure. SIGINT lets it clean up first.
limited() {
  timeout --foreground --verbose --signal=INT --kill-after=30 300 "$@"
}

# expect_passed GOT WANT guards against a suite that passes by running too little.
expect_passed() {
  (($1 >= $2)) || die "only $1 tests passed, and $2 should"
  echo "$1 passed, 0 failed"
}

# use_conda_tools puts the programs of environment.yml on PATH.
use_conda_tools() {
  local prefix
  prefix=$cache/conda-$(git hash-object .ci/environment.yml | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    need micromamba
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --file .ci/environment.yml
    touch "$prefix/.complete"
  fi
  export PATH=$prefix/bin:$PATH PYTHONDONTWRITEBYTECODE=1
}

# use_node_packages installs what test/node/package-lock.json lists.
use_node_packages() {
  local installed=test/node/node_modules/.installed-lock.json
  cmp -s test/node/package-lock.json "$installed" && return
  need npm
  (cd test/node && npm ci --ignore-scripts --no-audit --no-fund)
  cp test/node/package-lock.json "$installed"
}

# use_broker [URL] exports AMQP_URL: the one given, or that of a new
# `warren serve` that runs until the step ends.
use_broker() {
  export AMQP_URL=${1:-}
  [[ -n $AMQP_URL ]] || start_broker --stomp off --http off
}

# broker_url SCHEME prints the URL of one of the new broker's listeners.
broker_url() {
  grep -o " $1://.*" "$scratch/broker.out" | cut -c2-
}

# start_broker FLAG... runs `warren serve` until the step ends, and exports AMQP_URL.
start_broker() {
  export AMQP_URL
  go build -o "$scratch/warren" ./cmd/warren
  : >"$scratch/broker.out"
  "$scratch/warren" serve --data-dir "$scratch/data" --amqp 127.0.0.1:0 --quic off "$@" \
    --min-free-disk 16MiB >"$scratch/broker.out" 2>"$scratch/broker.log" &
  broker_pid=$!
  local deadline=$((SECONDS + 60))
  until AMQP_URL=$(broker_url amqp); do
    if ! kill -0 "$broker_pid" 2>/dev/null || ((SECONDS > deadline)); then
      die "the broker did not start"
    fi
    sleep 0.05
  done
}

# start_tunnel FLAG... runs `warren tunnel` until the step ends, and sets tunnel_url to
# where it listens. It follows start_broker, which builds the command.
start_tunnel() {
  local out=$scratch/tunnel${#tunnel_pids[@]}.out deadline=$((SECONDS + 60))
  : >"$out"
  "$scratch/warren" tunnel "$@" >"$out" 2>>"$scratch/tunnel.log" &
  tunnel_pids+=($!)
  # shellcheck disable=SC2034 # for the steps
  until tunnel_url=$(grep -oP '^  listen \K.*' "$out"); do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
      die "the tunnel did not start"
    fi
    sleep 0.05
  done
}

# stop_process PID fails if the process has crashed, or does not stop cleanly.
stop_process() {
  local deadline=$((SECONDS + 30))
  kill "$1" 2>/dev/null || true
  while kill -0 "$1" 2>/dev/null; do
    ((SECONDS < deadline)) || kill -KILL "$1"
    sleep 0.05
  done
  wait "$1"
}

clean_up() {
  local status=$? pid
  for pid in "${tunnel_pids[@]}"; do
    stop_process "$pid" || {
      echo "$0: a tunnel exited with status $?" >&2
      status=1
    }
  done
  ((status == 0 || ${#tunnel_pids[@]} == 0)) || tail -n 50 "$scratch/tunnel.log" >&2
  if [[ -n $broker_pid ]]; then
    stop_process "$broker_pid" || {
      echo "$0: the broker exited with status $?" >&2
      status=1
    }
    ((status == 0)) || tail -n 200 "$scratch/broker.log" >&2
  fi
  rm -rf "$scratch"
  exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
