# The equaliser's output layer is hardware too: a modulator weighs each node, and an RC circuit sums.
# It is trained in place from its measured output, beside a digital readout of the same states.
seed: 1
task:
  kind: channel
  snr_db: 32
  delay: 1
source:
  kind: ring
  nodes: 50
  feedback_gain: 0.5
  input_gain: 0.2
  bias: 0.2
  layer:                   # the rule is told none of this
    decay: 0.03
    bits: 10
    update_every: 100
    delay: 200
readouts:
  main: {rule: analogue}
  digital: {rule: rls}
run:
  washout: 100
  train: 20000
  frames: 520100
