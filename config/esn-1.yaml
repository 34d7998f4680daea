# The delay-network paper's baseline: an echo state network of one cluster, without bias.
# Rounded from the result of: reservoir evolve config/searches/esn-1.yaml
seed: 1
task: {kind: narma}
source:
  kind: esn
  nodes: 300
  leak: 0.9308
  bias_scale: 0
  connectivity: 0.06812
  weight_scale: 0.62
  input_connectivity: 0.5662
  input_scale: 0.5993
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
