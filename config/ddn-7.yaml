# A delay network of seven clusters with random weights only, which answers NARMA-10 at lag 0.
# The relay brings u(n-9) to the mixers, which bend it together with u(n) and average the result.
# The smooth cluster averages that again, and the echo returns it about ten frames later. The last
# three form products of these signals, each at its own pace.
# Rounded from the result of: reservoir evolve config/searches/ddn-7.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  clusters: 7  # relay, mixer, smooth, echo, slow, medium, fast
  share: [4, 16, 12, 14, 114, 40, 100]
  leak: [1, 0.0947, 0.133, 0.887, 0.12, 0.41, 0.75]
  bias_scale: [0, 2.13, 0, 0, 0.0881, 0.24, 0]
  input_scale: [0.00542, 2.28, 0, 0, 0, 0, 0]
  connectivity:
    - [0, 1,     0,      0,      0,      0,     0]  # relay
    - [0, 0, 0.856, 0.0378, 0.0514,  0.369, 0.816]  # mixer
    - [0, 0,     0,  0.585,  0.732,  0.211, 0.266]  # smooth
    - [0, 0,     0,      0, 0.0421, 0.0861, 0.656]  # echo
    - [0, 0,     0,      0,      0,      0,     0]  # slow
    - [0, 0,     0,      0,      0,      0,     0]  # medium
    - [0, 0,     0,      0,      0,      0,     0]  # fast
  weight_scale:
    - [0, 658,     0,      0,      0,       0,    0]  # relay
    - [0,   0, 0.682, 0.0168, 0.0661, 0.00874, 2.12]  # mixer
    - [0,   0,     0, 0.0122,     10,   0.172, 2.28]  # smooth
    - [0,   0,     0,      0,   12.2,    34.4, 9.22]  # echo
    - [0,   0,     0,      0,      0,       0,    0]  # slow
    - [0,   0,     0,      0,      0,       0,    0]  # medium
    - [0,   0,     0,      0,      0,       0,    0]  # fast
  x: 0.6
  y: [1.88, 0.8, 0.8, 1.954, 0.9321, 0.8, 0.8]
  spread_x: 0
  spread_y: [0, 0, 0, 0.124, 0.0273, 0, 0]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 0}
