# An echo state network of one cluster, with bias.
# Rounded from the result of: reservoir evolve config/searches/esn-1-bias.yaml
seed: 1
task: {kind: narma}
source:
  kind: esn
  nodes: 300
  leak: 0.9268
  bias_scale: 0.7785
  connectivity: 0.09297
  weight_scale: 0.6597
  input_connectivity: 0.8552
  input_scale: 0.08026
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
