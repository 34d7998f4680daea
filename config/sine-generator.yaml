# A ring learns to predict a sine, and then generates it from its own output.
task:
  kind: sine
  cycle: 23.7           # frames
source:
  kind: ring
  nodes: 50
  feedback_gain: 0.7
  input_gain: 0.5
feedback:
  delay: 1              # a real bench needs more: see docs/closed-loop.md
readouts:
  main: {rule: rls}
run:
  washout: 100
  train: 5000           # with teacher forcing; the rest runs free
  frames: 105100
