# The ring paper's switching channel. The equaliser keeps learning, and forgets fast enough to
# follow. The same readout without forgetting runs beside it, and retrains when errors jump.
seed: 1
task:
  kind: channel
  delay: 1
  linear_gain: [1.0, 0.85, 0.7]
  switch_every: 20000
source:
  kind: ring
  nodes: 50
  feedback_gain: 0.25
  input_gain: 0.2
  bias: 0.2
readouts:
  main: {rule: rls, history: 2, forgetting: 0.998, ridge: 1e-5, retrain_above: 0.01}
  retraining: {rule: rls, history: 2, retrain_above: 0.01}
run:
  washout: 100
  frames: 120000
  rate: 5000            # slow enough to watch; `max` takes a moment
