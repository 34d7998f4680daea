# Our best equaliser: a 50-node sine ring undoes a nonlinear channel, and recursive least squares
# trains its readout. It is paced to last ten seconds; --set run.rate=max lifts that.
seed: 1
task:
  kind: channel
  snr_db: 32
  delay: 1
source:
  kind: ring
  nodes: 50
  feedback_gain: 0.25
  input_gain: 0.2
  bias: 0.2                # without one, the ring cannot cancel the channel's square term
readouts:
  main:
    rule: rls
    history: 2
    retrain_above: 0.01    # matters only if the channel changes during training
run:
  washout: 100
  train: 30000
  frames: 3030100
  rate: 300000
