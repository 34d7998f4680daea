# A delay network of four clusters, as in the delay-network paper.
# Rounded from the result of: reservoir evolve config/searches/ddn-4.yaml
seed: 1
task: {kind: narma}
source:
  kind: ddn
  nodes: 300
  clusters: 4
  share: [26.8, 10.2, 18.8, 106]
  leak: [0.999, 0.071, 0.577, 0.117]
  bias_scale: [0.0142, 1.62, 0.0477, 0.237]
  input_scale: [0.122, 1.92, 0.0117, 0.0037]
  connectivity:
    - [ 0.0351,   0.366, 0.00243, 0.0173]
    - [ 0.0195,  0.0193,   0.257,  0.516]
    - [0.00688, 0.00991,   0.337,  0.128]
    - [ 0.0338,  0.0142, 0.00221, 0.0842]
  weight_scale:
    - [ 0.00389,    11.7, 0.000871, 0.000485]
    - [0.000548, 0.00463,    0.617,     3.61]
    - [  0.0511,  0.0992,    0.066,   0.0117]
    - [0.000192,   0.033,    0.011,  0.00849]
  x: 0.6
  y: [1.88, 0.8, 1.174, 0.6863]
  spread_x: 0
  spread_y: [0.00411, 0.00222, 0.423, 0.253]
readouts:
  main: {rule: ridge, lag: 0}
run: {washout: 400, train: 8000, frames: 22400}
fit: {validation: 4000, max_lag: 15}
