# A delay network that answers NARMA-10 at lag 0, in time with its input. Like ddn-narma10.yaml it
# is designed for this task: fixed weights form the product u(n) u(n-9).
# Rounded from the result of: reservoir evolve config/searches/ddn-on-time.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  clusters: 10  # relay, sum, difference, product, copy, memory, slow, bend, fast, output
  share: [1, 1, 1, 1, 1, 12, 6, 67, 60, 150]
  leak: [1, 1, 1, 1, 1, 0.711, 0.0861, 0.1, 0.346, 0.0849]
  bias_scale: [0, 0, 0, 0, 0, 1.28, 0.0227, 0.547, 1.63, 0.749]
  bias_mean: [0, 0.627, 0.627, 0, 0, 0, 0, 0, 0, 0]
  input_scale: 0
  input_mean: [0.03125, 0.125, 0.125, 0, 0, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1, 1, 1, 1,    0,     0,     0,      1,      0]  # relay
    - [0, 0, 0, 1, 0,    0,     0,     0,      1,      0]  # sum
    - [0, 0, 0, 1, 0,    0,     0,     0,      1,      0]  # difference
    - [0, 0, 0, 0, 0,  0.9,     1,     1,      1,      1]  # product
    - [0, 0, 0, 0, 0,    0,     0,     0,      0,      0]  # copy
    - [0, 0, 0, 0, 0, 0.83,     0, 0.944, 0.0848, 0.0338]  # memory
    - [0, 0, 0, 0, 0,    0, 0.085, 0.483,   0.57,   0.94]  # slow
    - [0, 0, 0, 0, 0,    0,     0,     0, 0.0777, 0.0713]  # bend
    - [0, 0, 0, 0, 0,    0,     0,     0,      0,      0]  # fast
    - [0, 0, 0, 0, 0,    0,     0,     0,      0,      0]  # output
  weight_scale:
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # relay
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # sum
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # difference
    - [0, 0, 0, 0, 0,  15.4,   9.51,  2.82,  8.95, 24.4]  # product
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # copy
    - [0, 0, 0, 0, 0, 0.361,      0, 0.453, 0.303, 2.93]  # memory
    - [0, 0, 0, 0, 0,     0, 0.0421,  85.8,  3.69,  109]  # slow
    - [0, 0, 0, 0, 0,     0,      0,     0,  2.93,  8.4]  # bend
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # fast
    - [0, 0, 0, 0, 0,     0,      0,     0,     0,    0]  # output
  weight_mean:
    - [0, 4, -4, 5.53, 4, 0, 0, 0, 88.5, 0]  # relay
    - [0, 0,  0,   -1, 0, 0, 0, 0,  -16, 0]  # sum
    - [0, 0,  0,    1, 0, 0, 0, 0,   16, 0]  # difference
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # product
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # copy
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # memory
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # slow
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # bend
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # fast
    - [0, 0,  0,    0, 0, 0, 0, 0,    0, 0]  # output
  input_x: 1
  input_y: 1.8
  x: 1
  y: [0.82, 2, 2, 2.2, 2, 2.191, 2.104, 2.361, 2.2, 2.365]
  spread_x: 0
  spread_y: [0, 0, 0, 0, 0, 0.564, 0.0746, 0.39, 0, 0.196]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 0}
