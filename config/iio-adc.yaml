# Any IIO ADC, with a channel for each node of a reservoir that another instrument drives.
# Tested against libiio and iiod over a stand-in device, not on hardware.
# `reservoir devices local:` prints the names to put here.
task:
  kind: narma           # the generator plays this task's input, one frame for each sample
source:
  kind: iio
  uri: "local:"
  device: ad7606-8
  states: [voltage0, voltage1, voltage2, voltage3, voltage4, voltage5, voltage6]
  input: voltage7       # wired to the generator, to align the samples with the targets
  trigger: timer0       # as root: mkdir /sys/kernel/config/iio/triggers/hrtimer/timer0
  rate: 1000
  attributes:
    oversampling_ratio: 4
readouts:
  main: {rule: rls}
run:
  train: 10000
