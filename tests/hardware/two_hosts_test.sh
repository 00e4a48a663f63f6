#!/usr/bin/env bash
# fi_sim rerun on tcp;ofi_rxm, between two network namespaces under mpiexec.
if [[ ${1:-} != inside ]]; then
  exec unshare --map-root-user --net --pid --mount-proc --fork --kill-child "$0" inside
fi
source tests/hardware/checks.sh
PATH=$PATH:/usr/sbin:/sbin

# This namespace is the host 10.0.0.1, and the sleeper's is 10.0.0.2.
mkfifo ready
unshare --net --uts sh -c 'hostname second && echo >ready && exec sleep infinity' &
second=(nsenter --target $! --net --uts --preserve-credentials)
read -r <ready
ip link add fabric type veth peer name fabric netns $!
configure='ip link set lo up && ip link set fabric up && ip address add dev fabric'
sh -c "$configure 10.0.0.1/24"
"${second[@]}" sh -c "$configure 10.0.0.2/24"

# What mpiexec has in place of ssh. As there, no variable gets across.
cat >agent <<END
#!/bin/sh
shift
exec ${second[*]} env -i "PATH=$PATH" "HOME=$HOME" sh -c "\$*"
END
chmod +x agent

run 1 "$cases" --gtest_filter='Rerun.*' --gtest_output=xml:sim.xml
run 1 "$fi_sim" rerun --provider 'tcp;ofi_rxm' --domain fabric sim.xml \
  --launcher "${open_mpi[*]} --mca plm_rsh_agent $PWD/agent --host 10.0.0.1,10.0.0.2"
printed_the_table
printed 'SKIPPED \] 1 test'

# The client did run over there.
run 1 "${open_mpi[@]}" --mca plm_rsh_agent "$PWD/agent" --host 10.0.0.1,10.0.0.2 \
  env FI_SIM_REAL_PROVIDER='tcp;ofi_rxm' FI_SIM_REAL_DOMAIN=fabric \
  "$cases" --gtest_filter='Launched.Dies:Launched.GoesOn*'
printed '^process 1 on second died' 'OK \] Launched.GoesOnAfterAllThat'
