# Searches for a delay network of seven clusters with random weights only. The layout is designed,
# as ddn-7.yaml describes, and the starting values are rounded from earlier searches. Each candidate
# meets six series and networks, which steadies the search. The lag is 0, so no frames are spent on
# choosing it.
seed: 2
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 18400}
fit: {validation: 0, max_lag: 0}
source:
  kind: ddn
  nodes: 300
  clusters: 7  # relay, mixer, smooth, echo, slow, medium, fast
  share: [4, 16, 12, 14, 114, 40, 100]
  leak: [1, 0.094, 0.15, 0.45, 0.13, 0.5, 0.9]
  bias_scale: [0, 1.8, 0, 0, 0.33, 0.6, 0]
  input_scale: [0.03, 2.1, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1,    0,   0,    0,    0,    0]  # relay
    - [0, 0, 0.35, 0.2, 0.07,  0.3,  0.8]  # mixer
    - [0, 0,    0, 0.9,  0.6,  0.2, 0.28]  # smooth
    - [0, 0,    0,   0, 0.05, 0.08, 0.23]  # echo
    - [0, 0,    0,   0,    0,    0,    0]  # slow
    - [0, 0,    0,   0,    0,    0,    0]  # medium
    - [0, 0,    0,   0,    0,    0,    0]  # fast
  weight_scale:
    - [0, 110, 0,     0,    0,   0,   0]  # relay
    - [0,   0, 1, 0.024, 0.05, 0.1, 2.2]  # mixer
    - [0,   0, 0, 0.024,   10,   3, 0.6]  # smooth
    - [0,   0, 0,     0,  4.7,   9, 3.8]  # echo
    - [0,   0, 0,     0,    0,   0,   0]  # slow
    - [0,   0, 0,     0,    0,   0,   0]  # medium
    - [0,   0, 0,     0,    0,   0,   0]  # fast
  x: 0.6
  y: [1.88, 0.8, 0.8, 2.02, 0.93, 0.8, 0.8]
  spread_x: 0
  spread_y: [0, 0, 0, 0.08, 0.05, 0, 0]
evolve:
  generations: 300
  population: 16
  repeats: 6
  sigma: 0.05
  final_repeats: 200
  keys:
    source.leak: {min: 0.02, max: 1, log: true}
    source.leak.0: [0.999, 1]
    source.connectivity: {min: 0.003, max: 1, log: true}
    source.connectivity.0.1: [0.999, 1]
    source.*_scale: {min: 0.001, max: 1000, log: true, sigma: 0.04}
    source.y.3: {min: 0, max: 4, sigma: 0.02}
    source.y.4: {min: 0, max: 4, sigma: 0.02}
    source.spread_y: {min: 0.01, max: 4, log: true}
