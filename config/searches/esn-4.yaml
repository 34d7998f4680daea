# Searches for the paper's echo state network of four clusters, without bias. It starts as a chain:
# a linear memory of the input, a nonlinear stage, a memory of that, and a second nonlinear stage.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
source:
  kind: esn
  nodes: 300
  clusters: 4
  share: [25, 125, 75, 75]
  leak: [0.95, 0.8, 0.5, 0.3]
  bias_scale: 0
  input_scale: [0.1, 0.5, 0.01, 0.1]
  connectivity:
    - [0.5, 0.3, 0.1, 0.1]
    - [0.02, 0.05, 0.1, 0.02]
    - [0.02, 0.02, 0.1, 0.1]
    - [0.02, 0.02, 0.02, 0.05]
  weight_scale:
    - [0.8, 3, 0.05, 0.5]
    - [0.003, 0.3, 0.1, 0.1]
    - [0.003, 0.05, 0.8, 1]
    - [0.003, 0.05, 0.05, 0.3]
evolve:
  generations: 250
  population: 24
  sigma: 0.07
  final_repeats: 40
  keys:
    source.share: {min: 2, max: 1000, log: true}
    source.leak: {min: 0.02, max: 1, log: true}
    source.connectivity: {min: 0.001, max: 1, log: true}
    source.input_scale: {min: 1e-4, max: 100, log: true, sigma: 0.05}
    source.weight_scale: {min: 1e-4, max: 100, log: true, sigma: 0.05}
