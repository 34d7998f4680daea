# Searches for a delay network that answers NARMA-10 at lag 0. It is the design of ddn-narma10.yaml,
# with two additions that save a frame each: a copy of u(n-9), with which the readout forms the
# newest product itself, and fast neurons that form it as the product neuron does. The long
# validation lets most generations meet one of the series' rare excursions.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 40000}
fit: {validation: 20000, max_lag: 0}
source:
  kind: ddn
  nodes: 300
  clusters: 10  # relay, sum, difference, product, copy, memory, slow, bend, fast, output
  share: [1, 1, 1, 1, 1, 12, 6, 67, 60, 150]
  leak: [1, 1, 1, 1, 1, 0.6, 0.1, 0.14, 0.5, 0.15]
  bias_scale: [0, 0, 0, 0, 0, 0.1, 0.05, 0.1, 3, 3]
  bias_mean: [0, 0.627, 0.627, 0, 0, 0, 0, 0, 0, 0]
  input_scale: 0
  input_mean: [0.03125, 0.125, 0.125, 0, 0, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1, 1, 1, 1,   0,   0,   0,   1,    0]  # relay
    - [0, 0, 0, 1, 0,   0,   0,   0,   1,    0]  # sum
    - [0, 0, 0, 1, 0,   0,   0,   0,   1,    0]  # difference
    - [0, 0, 0, 0, 0, 0.9,   1,   1,   1,    1]  # product
    - [0, 0, 0, 0, 0,   0,   0,   0,   0,    0]  # copy
    - [0, 0, 0, 0, 0, 0.5,   0, 0.3, 0.3, 0.05]  # memory
    - [0, 0, 0, 0, 0,   0, 0.1, 0.7, 0.7,  0.9]  # slow
    - [0, 0, 0, 0, 0,   0,   0,   0, 0.1,  0.2]  # bend
    - [0, 0, 0, 0, 0,   0,   0,   0,   0,    0]  # fast
    - [0, 0, 0, 0, 0,   0,   0,   0,   0,    0]  # output
  weight_scale:
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # relay
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # sum
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # difference
    - [0, 0, 0, 0, 0,   2,   25,   2, 8,  40]  # product
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # copy
    - [0, 0, 0, 0, 0, 0.8,    0, 0.1, 2, 0.5]  # memory
    - [0, 0, 0, 0, 0,   0, 0.05,   9, 5,  10]  # slow
    - [0, 0, 0, 0, 0,   0,    0,   0, 3,   5]  # bend
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # fast
    - [0, 0, 0, 0, 0,   0,    0,   0, 0,   0]  # output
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
  y: [0.82, 2, 2, 2.2, 2, 2.2, 2.2, 2.3, 2.2, 2.1]
  spread_x: 0
  spread_y: [0, 0, 0, 0, 0, 0.4, 0.1, 1, 0, 0.15]
evolve:
  generations: 200
  population: 24
  sigma: 0.05
  final_repeats: 60
  keys:
    source.*_scale: {min: 1e-3, max: 1000, log: true}
    source.spread_y: {min: 0.001, max: 4, log: true}
    source.leak.5: {min: 0.02, max: 1, log: true}
    source.leak.6: {min: 0.02, max: 1, log: true}
    source.leak.7: {min: 0.02, max: 1, log: true}
    source.leak.8: {min: 0.02, max: 1, log: true}
    source.leak.9: {min: 0.02, max: 1, log: true}
    source.connectivity.5: {min: 0.001, max: 1, log: true}
    source.connectivity.6: {min: 0.001, max: 1, log: true}
    source.connectivity.7: {min: 0.001, max: 1, log: true}
    source.y.5: [0, 4]
    source.y.6: [0, 4]
    source.y.7: [0, 4]
    source.y.9: [0, 4]
