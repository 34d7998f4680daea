# Spoken digits through an echo state network: see docs/classify.md.
# docs/examples/wav_to_npz.py makes the file from the Free Spoken Digit Dataset.
# The leak, scale and ridge were chosen by cross-validation on the 2700 training utterances.
task: {kind: file, path: digits.npz, input: bands, trial: utterance, label: digit, group: speaker}
source: {kind: esn, nodes: 400, leak: 0.6, input_scale: 0.05}
readouts:
  main: {rule: ridge, ridge: 1}
run: {train_trials: 2700}
