# A drifting channel, of whose symbols the receiver knows a preamble and then only 1 in 50.
# `main` learns from its own decisions between those pilots; the others show what that is worth.
seed: 1
task:
  kind: channel
  snr_db: 32
  delay: 1
  linear_gain: 0.9
  drift: 0.1
  drift_period: 100000
source:
  kind: ring
  nodes: 50
  feedback_gain: 0.25
  input_gain: 0.2
  bias: 0.2
readouts:
  main: {rule: rls, forgetting: 0.999, pilots: {every: 1000, length: 20}}
  pilots_only: {rule: rls, forgetting: 0.999, pilots: {every: 1000, length: 20, decisions: false}}
  frozen: {rule: rls}
run:
  washout: 100
  train: 2000
  frames: 502100
