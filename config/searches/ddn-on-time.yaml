# Searches for a delay network that answers NARMA-10 at lag 0, with the paper's random weights.
# A relay 5 frames from the input brings u(n-9) back to mixers beside it, whose outputs hold
# u(n) u(n-9). Three linear clusters remember those, and two nonlinear ones combine the memories.
# The starting values are rounded from earlier searches.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 0}
source:
  kind: ddn
  nodes: 300
  clusters: 7  # relay, mixer, memory, slow, fast, bend, output
  share: [13, 17, 38, 16, 11, 60, 144]
  leak: [1, 0.094, 0.4, 0.17, 0.64, 0.15, 0.66]
  bias_scale: [0, 3.5, 0.3, 0.018, 0.06, 0.56, 4.1]
  input_scale: [0.1, 3.3, 0.0018, 0.00037, 0.059, 0.048, 0.01]
  connectivity:
    - [0, 1,    0,     0, 0,     0,      0]  # relay
    - [0, 0, 0.33,  0.31, 1,     0,   0.67]  # mixer
    - [0, 0, 0.14,     0, 0,  0.35,      0]  # memory
    - [0, 0,    0, 0.092, 0,   0.1,      1]  # slow
    - [0, 0,    0,     0, 0,     1, 0.0021]  # fast
    - [0, 0,    0,     0, 0, 0.016,  0.074]  # bend
    - [0, 0,    0,     0, 0,     0,      0]  # output
  weight_scale:
    - [0, 28,    0,     0,    0,     0,    0]  # relay
    - [0,  0,  0.3,  0.93, 0.31,     0,    1]  # mixer
    - [0,  0, 0.47,     0,    0,  0.65,    0]  # memory
    - [0,  0,    0, 0.093,    0,    29, 0.15]  # slow
    - [0,  0,    0,     0,    0, 0.024,  2.4]  # fast
    - [0,  0,    0,     0,    0,  0.85,  1.1]  # bend
    - [0,  0,    0,     0,    0,     0,    0]  # output
  input_x: 1
  input_y: 2
  x: 1
  y: [3.08, 2, 2.33, 1.89, 2.3, 1.86, 1.96]
  spread_x: 0
  spread_y: [0, 0, 0.32, 0.014, 0.13, 0.11, 0.046]
evolve:
  generations: 300
  population: 32
  sigma: 0.04
  final_repeats: 60
  keys:
    source.share: {min: 2, max: 1000, log: true}
    source.leak: {min: 0.02, max: 1, log: true}
    source.leak.0: [0.99, 1]
    source.connectivity: {min: 0.001, max: 1, log: true, sigma: 0.06}
    source.*_scale: {min: 1e-4, max: 100, log: true}
    source.spread_y: {min: 0.001, max: 4, log: true, sigma: 0.06}
    source.y.2: [0, 4]
    source.y.3: [0, 4]
    source.y.4: [0, 4]
    source.y.5: [0, 4]
    source.y.6: [0, 4]
