task: {kind: channel, delay: 2}
source: {kind: ring, nodes: 6}
readouts:
  main: {rule: rls, history: 2}
  late: {rule: ridge, lag: auto, max_lag: 3}
run: {washout: 20, train: 200, frames: 400, window: 100}
