# Searches for the paper's baseline: an echo state network of one cluster, but with bias.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
source:
  kind: esn
  nodes: 300
  leak: 0.8
  bias_scale: 1
  connectivity: 0.1
  weight_scale: 0.5
  input_connectivity: 0.8
  input_scale: 0.5
evolve:
  generations: 99
  population: 20
  sigma: 0.1
  final_repeats: 40
  keys:
    source.leak: [0.05, 1]
    source.*connectivity: {min: 0.003, max: 1, log: true}
    source.*_scale: {min: 0.001, max: 10, log: true}
