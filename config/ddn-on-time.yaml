# A delay network that answers NARMA-10 at lag 0, with the paper's random weights.
# Rounded from the result of: reservoir evolve config/searches/ddn-on-time.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  clusters: 7  # relay, mixer, memory, slow, fast, bend, output
  share: [6.76, 22.9, 44.8, 26.8, 6.8, 70.3, 145]
  leak: [1, 0.103, 0.396, 0.201, 0.776, 0.135, 0.632]
  bias_scale: [0, 4.2, 0.72, 0.0104, 0.0233, 0.317, 0.587]
  input_scale: [0.253, 3.7, 0.00318, 0.000135, 0.164, 0.0359, 0.00694]
  connectivity:
    - [0, 0.818,     0,     0,     0,      0,       0]  # relay
    - [0,     0, 0.203, 0.444, 0.736,      0,   0.266]  # mixer
    - [0,     0, 0.186,     0,     0,  0.945,       0]  # memory
    - [0,     0,     0, 0.303,     0,  0.183,   0.487]  # slow
    - [0,     0,     0,     0,     0,  0.732, 0.00151]  # fast
    - [0,     0,     0,     0,     0, 0.0274,  0.0826]  # bend
    - [0,     0,     0,     0,     0,      0,       0]  # output
  weight_scale:
    - [0, 17.5,     0,      0,    0,      0,      0]  # relay
    - [0,    0, 0.262,   1.55, 1.19,      0,    1.2]  # mixer
    - [0,    0, 0.656,      0,    0,  0.582,      0]  # memory
    - [0,    0,     0, 0.0889,    0,   9.76, 0.0653]  # slow
    - [0,    0,     0,      0,    0, 0.0505,   2.13]  # fast
    - [0,    0,     0,      0,    0,  0.317,  0.685]  # bend
    - [0,    0,     0,      0,    0,      0,      0]  # output
  input_x: 1
  input_y: 2
  x: 1
  y: [3.08, 2, 2.421, 1.987, 2.663, 1.978, 2.086]
  spread_x: 0
  spread_y: [0, 0, 0.473, 0.024, 0.173, 0.0412, 0.075]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 0}
