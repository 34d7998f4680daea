# Searches for the paper's delay network of one cluster, with the input where the paper has it.
seed: 1
task: {kind: narma}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
source:
  kind: ddn
  nodes: 300
  leak: 0.5
  bias_scale: 1
  connectivity: 0.1
  weight_scale: 0.3
  input_connectivity: 0.8
  input_scale: 0.5
  x: 1
  y: 2
  spread_x: 0.4
  spread_y: 0.4
  correlation: 0
evolve:
  generations: 200
  population: 20
  sigma: 0.15
  final_repeats: 40
  keys:
    source.leak: [0.05, 1]
    source.*connectivity: {min: 0.003, max: 1, log: true}
    source.*_scale: {min: 0.01, max: 10, log: true}
    source.x: [0, 2]
    source.y: [0, 4]
    source.spread_*: {min: 0.02, max: 4, log: true}
    source.correlation: [-1, 1]
