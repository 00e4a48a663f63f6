# shellcheck shell=bash
# Cases that run libfabric's own utilities, unmodified, on the plugin.

export FI_PROVIDER_PATH=$PWD/sim/provider
export FI_SIM_JOB=utilities-$$-$RANDOM

lists_sim() {
  fi_info -p sim | grep -x 'provider: sim'
  fi_info -p sim -t FI_EP_RDM | grep 'type: FI_EP_RDM'
  fi_info -e | grep -a FI_SIM_SEED
}

taken() { grep -q ":$(printf %04X "$1") " /proc/net/tcp; }
listening() { grep -q ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp; }

# Usage: pingpong OPTION...
pingpong() {
  # The two sides first meet on a real socket, so they need a free port.
  local port=$((20000 + RANDOM % 10000))
  while taken $port; do port=$((port + 1)); done
  local command=(timeout 120 fi_pingpong -p sim -c -I 20 "$@")
  "${command[@]}" -B $port &
  local server=$!
  until listening $port; do
    kill -0 $server
    sleep 0.05
  done
  "${command[@]}" -P $port 127.0.0.1 | tee -a /dev/stderr | grep -E '^64 +20 +=20 '
  wait $server
}

# Usage: check_utilities NAME_PREFIX
check_utilities() {
  check "$1fi_info" lists_sim
  check "$1pingpong.rdm.msg" pingpong -e rdm -m msg
  check "$1pingpong.rdm.tagged" pingpong -e rdm -m tagged
  check "$1pingpong.connected" pingpong -e msg
  check "$1pingpong.datagram" pingpong -e dgram
}
