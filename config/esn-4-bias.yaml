# An echo state network of four clusters, with bias.
# Rounded from the result of: reservoir evolve config/searches/esn-4-bias.yaml
seed: 1
task: {kind: narma}
source:
  kind: esn
  nodes: 300
  clusters: 4
  share: [59.6, 131, 10, 181]
  leak: [0.954, 0.673, 0.437, 0.108]
  bias_scale: [0.117, 1.56, 0.438, 2.45]
  input_scale: [0.0528, 0.631, 0.0606, 1.37]
  connectivity:
    - [  0.953,   0.128,  0.402,  0.0652]
    - [ 0.0196,   0.133, 0.0636, 0.00467]
    - [0.00761,  0.0047,  0.209,   0.413]
    - [0.00771, 0.00462, 0.0121,  0.0229]
  weight_scale:
    - [   0.421,   1.38,  1.13,  1.75]
    - [  0.0386,  0.164,  0.12, 0.103]
    - [ 0.00126,  0.232, 0.169,  2.12]
    - [0.000531, 0.0661, 0.338,  1.15]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
