# An IIO ADC, here an AD7768, with a channel for each node of a reservoir that another instrument
# drives. Tested on a stand-in with a real board's description, not on hardware.
# `reservoir devices URI` prints the names to put here for yours.
task:
  kind: narma           # the generator plays this task's input, a frame for each sample, so give
                        # it the ADC's clock
source:
  kind: iio
  uri: "local:"
  device: ad7768
  states: [voltage0, voltage1, voltage2, voltage3, voltage4, voltage5, voltage6]
  input: voltage7       # wired to the generator, to align the samples with the targets
  rate: 4000
  attributes:
    filter_type: SINC5  # it settles sooner than the wideband filter
readouts:
  main: {rule: rls}
run:
  train: 10000
