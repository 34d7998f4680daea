# Our best network of 300 neurons on NARMA-10. It is designed for this task: its first four neurons
# have fixed weights and form the product u(n) u(n-9). The other 296 are random.
# Rounded from the result of: reservoir evolve config/searches/ddn-narma10.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  clusters: 8  # relay, sum, difference, product, memory, slow, bend, output
  share: [1, 1, 1, 1, 11, 6, 85, 194]
  leak: [1, 1, 1, 1, 0.802, 0.104, 0.141, 0.105]
  bias_scale: [0, 0, 0, 0, 31.2, 0.0155, 0.0149, 7.24]
  bias_mean: [0, 0.627, 0.627, 0, 0, 0, 0, 0]
  input_scale: 0
  input_mean: [0.03125, 0.125, 0.125, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1, 1, 1,     0,      0,       0,       0]  # relay
    - [0, 0, 0, 1,     0,      0,       0,       0]  # sum
    - [0, 0, 0, 1,     0,      0,       0,       0]  # difference
    - [0, 0, 0, 0,  0.77,      1,       1,       1]  # product
    - [0, 0, 0, 0, 0.227,      0,   0.378, 0.00275]  # memory
    - [0, 0, 0, 0,     0, 0.0337,   0.727,   0.889]  # slow
    - [0, 0, 0, 0,     0,      0, 0.00108,   0.207]  # bend
    - [0, 0, 0, 0,     0,      0,       0,       0]  # output
  weight_scale:
    - [0, 0, 0, 0,      0,      0,       0,      0]  # relay
    - [0, 0, 0, 0,      0,      0,       0,      0]  # sum
    - [0, 0, 0, 0,      0,      0,       0,      0]  # difference
    - [0, 0, 0, 0,  0.076,   22.2,    1.93,   39.8]  # product
    - [0, 0, 0, 0, 0.0032,      0, 0.00363, 0.0397]  # memory
    - [0, 0, 0, 0,      0, 0.0105,    9.34,   25.6]  # slow
    - [0, 0, 0, 0,      0,      0, 0.00138,   12.2]  # bend
    - [0, 0, 0, 0,      0,      0,       0,      0]  # output
  weight_mean:
    - [0, 4, -4, 5.53, 0, 0, 0, 0]  # relay
    - [0, 0,  0,   -1, 0, 0, 0, 0]  # sum
    - [0, 0,  0,    1, 0, 0, 0, 0]  # difference
    - [0, 0,  0,    0, 0, 0, 0, 0]  # product
    - [0, 0,  0,    0, 0, 0, 0, 0]  # memory
    - [0, 0,  0,    0, 0, 0, 0, 0]  # slow
    - [0, 0,  0,    0, 0, 0, 0, 0]  # bend
    - [0, 0,  0,    0, 0, 0, 0, 0]  # output
  input_x: 1
  input_y: 1.8
  x: 1
  y: [0.82, 2, 2, 2.2, 2.202, 2.067, 2.284, 1.607]
  spread_x: 0
  spread_y: [0, 0, 0, 0, 0.0373, 0.119, 1.52, 0.123]
readouts:
  main: {rule: ridge, lag: 4}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
