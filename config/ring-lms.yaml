# The ring paper's experiment: an 18-node sine ring equalises a nonlinear channel, and gradient
# descent trains its readout. Expect a symbol error rate near 5.8e-3.
seed: 1
task:
  kind: channel
  noise_amplitude: 0.05    # the paper's A = 0.1; its 0.5 and 1.0 are 0.25 and 0.5 here
  delay: 0
source:
  kind: ring
  nodes: 18
  feedback_gain: 0.5
  input_gain: 0.1
  bias: 0
readouts:
  main:
    rule: lms
    step: 0.4              # suits these gains only: on larger states it diverges
    decay: 0.999
    decay_every: 100
    intercept: false
    standardise: false
    retrain_above: 0.03
run:
  washout: 100
  train: 500000            # by then the step is below 1% of its start
  frames: 1000100
  window: 1000
  baseline: false
