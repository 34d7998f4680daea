# A delay network of one cluster, as in the delay-network paper.
# Rounded from the result of: reservoir evolve config/searches/ddn-1.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  leak: 0.1778
  bias_scale: 0.2492
  connectivity: 0.09318
  weight_scale: 0.1263
  input_connectivity: 0.9697
  input_scale: 0.9358
  x: 0.8122
  y: 3.028
  spread_x: 3.211
  spread_y: 0.1719
  correlation: -0.9673
readouts:
  main: {rule: ridge, lag: 9}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
