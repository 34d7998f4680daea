# The channel equaliser on a delay loop between an ADALM2000's output W1 and its input 1+.
# Tested on a stand-in with a real unit's description, not on the hardware: check the levels on an
# oscilloscope before you connect a modulator. The daemon switches the unit on and calibrates it.
task:
  kind: channel
  noise_amplitude: 0.1
  delay: 2
drive:
  nodes: 50
  rate: 750e3           # the DAC offers 750 times a power of ten
  samples_per_node: 5   # 3000 frames a second; the loop should take 51 nodes, or 340 us
source:
  kind: iio
  uri: ip:192.168.2.1
  device: m2k-adc
  states: voltage0
  rate: 1e6             # the ADC offers powers of ten
  attributes:
    m2k-fabric: {in_voltage0_gain: high}    # the 2.5 V range
  dac:
    device: m2k-dac-a
    channels: voltage0
    min: -1
    max: 1
    park: 0
readouts:
  main: {rule: rls}
run:
  train: 10000
