# Learns from the rows that producer.py sends.
source:
  kind: stream
  endpoint: 9874
  names: [x0, x1, x2, x3, y]
  states: "x*"
  target: y
readouts:
  main: {rule: rls}
run:
  train: 5000
