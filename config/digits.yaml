# Spoken digits through an echo state network: see docs/classify.md.
# docs/examples/wav_to_npz.py makes the file from the Free Spoken Digit Dataset.
# The settings were chosen on the 2700 training utterances, by folds of trials and of speakers.
task: {kind: file, path: digits.npz, input: bands, trial: utterance, label: digit, group: speaker}
source: {kind: esn, nodes: 400, connectivity: 0.01, leak: 0.4, input_scale: 0.025}
readouts:
  main: {rule: ridge, ridge: 0.3}
run: {train_trials: 2700}
