# The delay-network paper's echo state network of four clusters, without bias.
# Rounded from the result of: reservoir evolve config/searches/esn-4.yaml
seed: 1
task: {kind: narma}
source:
  kind: esn
  nodes: 300
  clusters: 4
  share: [125, 126, 137, 29.4]
  leak: [0.985, 0.595, 0.0852, 0.544]
  bias_scale: 0
  input_scale: [0.145, 9.34, 0.39, 0.0174]
  connectivity:
    - [ 0.788,  0.0329,   0.295, 0.0131]
    - [0.0996,  0.0184, 0.00201, 0.0171]
    - [ 0.169,  0.0177,  0.0552,  0.127]
    - [0.0111, 0.00373,   0.214, 0.0507]
  weight_scale:
    - [   0.323,   0.531,    0.123, 0.00796]
    - [0.000101, 0.00942,   0.0017,  0.0753]
    - [ 0.00912,   0.758,  0.00327,    28.9]
    - [  0.0815, 0.00582, 0.000542,   0.729]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
