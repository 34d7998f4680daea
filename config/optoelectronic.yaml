# The channel equaliser on a simulated optoelectronic bench, with the flaws of a real one. The
# framer is told the two nominal rates and the start. For your own bench, keep `drive` and replace
# `source`.
seed: 1
task:
  kind: channel
  noise_amplitude: 0.1
  delay: 2
drive:
  nodes: 50
  rate: 1e6             # the DAC's: 5000 frames a second
  samples_per_node: 4
source:
  kind: optoelectronic
  rate: 1.825e6         # the ADC's: 7.3 samples a node
  feedback_gain: 0.45
  input_gain: 0.08
  bias: 0.1
  low_pass: 0.125       # nodes
  ac_coupling: 50000    # nodes
  gain: -1              # an inverting amplifier
  noise: 1e-4
  bits: 14
  latency: 0.0123
  clock_ppm: 80
readouts:
  main: {rule: rls}
run:
  washout: 100
  train: 30000
  frames: 200000
