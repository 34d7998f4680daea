seed: 1
task:
  kind: channel
  delay: 2
  linear_gain: 1.0
  switch_every: never
  drift: 0.0
  drift_period: 100000
  period: never
source:
  kind: ring
  nodes: 6
  feedback_gain: 0.45
  input_gain: 0.06
  bias: 0.1
readouts:
  main:
    rule: rls
    ridge: auto
    forgetting: 1.0
    intercept: true
    standardise: true
    from: states
    history: 2
    squares: false
    max_lag: 30
    retrain_above: never
    pilots:
      every: never
      length: 1
      decisions: true
  late:
    rule: ridge
    ridge: auto
    intercept: true
    standardise: true
    from: states
    history: 1
    squares: false
    lag: auto
    max_lag: 3
    retrain_above: never
    pilots:
      every: never
      length: 1
      decisions: true
run:
  washout: 20
  train: 200
  window: 100
  frames: 400
  rate: max
  block: auto
  baseline: true
publish:
  telemetry: "off"
  stream: "off"
  interval: 0.1
  encrypt: false
control:
  endpoint: "off"
  state_directory: /lab/state
  checkpoint_every: 60.0
record:
  path: /lab/runs
  start: true
  raw: false
realtime:
  priority: "off"
  lock_memory: false
fit:
  validation: auto
  max_lag: auto
  networks: 1
