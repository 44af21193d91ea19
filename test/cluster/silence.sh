#!/usr/bin/env bash
# Host h2 drops off the network without a word, when this script says 'cut'. Both sides must end the job.
. test/launch/common.sh
need_actor

mpiexec -host h1:2,h2:2 --host-timeout $((2 * slow)) "$actor" wait >out 2>err &
eventually grep -q ^ready out
read -r _ victim daemon <out
echo cut
since=$SECONDS
wait $!
same "$? $(<err)" "1 mpiexec: rank 2 on h2: lost the host: it has been silent for $((2 * slow)) s"
eventually test ! -e "/proc/$victim" -a ! -e "/proc/$daemon"
((SECONDS - since <= 5 * slow)) || complain "that took $((SECONDS - since)) s"
