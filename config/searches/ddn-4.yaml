# Searches for the paper's delay network of four clusters, with the input where the paper has it.
# It starts from a design: a relay 5 frames from the input, neurons beside the input that mix u(n)
# with the relay's u(n-9), a linear memory of those, and a slow nonlinear stage.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
source:
  kind: ddn
  nodes: 300
  clusters: 4
  share: [6, 20, 74, 200]
  leak: [1, 0.2, 0.5, 0.3]
  bias_scale: [0.01, 3, 0.1, 2]
  input_scale: [0.1, 2.5, 0.003, 0.02]
  connectivity:
    - [0.01, 0.9, 0.01, 0.01]
    - [0.01, 0.01, 0.3, 0.3]
    - [0.01, 0.01, 0.05, 0.05]
    - [0.01, 0.002, 0.002, 0.02]
  weight_scale:
    - [0.001, 25, 0.001, 0.001]
    - [0.001, 0.01, 0.3, 2]
    - [0.001, 0.01, 0.8, 2]
    - [0.001, 0.01, 0.01, 0.5]
  x: 0.6
  y: [1.88, 0.8, 0.8, 0.8]
  spread_x: 0
  spread_y: [0.005, 0.005, 0.4, 0.1]
evolve:
  generations: 250
  population: 24
  sigma: 0.07
  final_repeats: 40
  keys:
    source.share: {min: 2, max: 1000, log: true}
    source.leak: {min: 0.02, max: 1, log: true}
    source.leak.0: {min: 0.9, max: 1}
    source.connectivity: {min: 0.001, max: 1, log: true}
    source.*_scale: {min: 1e-4, max: 100, log: true, sigma: 0.05}
    source.y.2: [0, 4]
    source.y.3: [0, 4]
    source.spread_y: {min: 0.001, max: 4, log: true}
