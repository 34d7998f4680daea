# Searches for our best delay network on NARMA-10. Its first four neurons have fixed weights and
# form the product u(n) u(n-9); the search leaves them alone. The other 296 are random: two small
# linear memories of the product, and two nonlinear stages. The starting values are rounded from
# earlier searches.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
source:
  kind: ddn
  nodes: 300
  clusters: 8  # relay, sum, difference, product, memory, slow, bend, output
  share: [1, 1, 1, 1, 11, 6, 85, 194]
  leak: [1, 1, 1, 1, 0.36, 0.093, 0.098, 0.24]
  bias_scale: [0, 0, 0, 0, 0.35, 0.36, 0.17, 0.95]
  bias_mean: [0, 0.627, 0.627, 0, 0, 0, 0, 0]
  input_scale: 0
  input_mean: [0.03125, 0.125, 0.125, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1, 1, 1,    0,     0,      0,     0]  # relay
    - [0, 0, 0, 1,    0,     0,      0,     0]  # sum
    - [0, 0, 0, 1,    0,     0,      0,     0]  # difference
    - [0, 0, 0, 0, 0.77,     1,      1,     1]  # product
    - [0, 0, 0, 0, 0.88,     0,      1, 0.026]  # memory
    - [0, 0, 0, 0,    0, 0.082,      1,  0.38]  # slow
    - [0, 0, 0, 0,    0,     0, 0.0093,  0.18]  # bend
    - [0, 0, 0, 0,    0,     0,      0,     0]  # output
  weight_scale:
    - [0, 0, 0, 0,    0,     0,     0,    0]  # relay
    - [0, 0, 0, 0,    0,     0,     0,    0]  # sum
    - [0, 0, 0, 0,    0,     0,     0,    0]  # difference
    - [0, 0, 0, 0,  1.5,    71,   1.6,   94]  # product
    - [0, 0, 0, 0, 0.61,     0, 0.071, 0.77]  # memory
    - [0, 0, 0, 0,    0, 0.056,    11,  2.7]  # slow
    - [0, 0, 0, 0,    0,     0, 0.051,    3]  # bend
    - [0, 0, 0, 0,    0,     0,     0,    0]  # output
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
  y: [0.82, 2, 2, 2.2, 2.62, 2.72, 2.29, 1.52]
  spread_x: 0
  spread_y: [0, 0, 0, 0, 0.49, 0.57, 0.42, 0.59]
evolve:
  generations: 200
  population: 32
  sigma: 0.05
  final_repeats: 60
  keys:
    source.*_scale: {min: 1e-3, max: 1000, log: true}
    source.spread_y: {min: 0.001, max: 4, log: true}
    source.leak.4: {min: 0.02, max: 1, log: true}
    source.leak.5: {min: 0.02, max: 1, log: true}
    source.leak.6: {min: 0.02, max: 1, log: true}
    source.leak.7: {min: 0.02, max: 1, log: true}
    source.connectivity.4: {min: 0.001, max: 1, log: true}
    source.connectivity.5: {min: 0.001, max: 1, log: true}
    source.connectivity.6: {min: 0.001, max: 1, log: true}
    source.y.4: [0, 4]
    source.y.5: [0, 4]
    source.y.6: [0, 4]
    source.y.7: [0, 4]
