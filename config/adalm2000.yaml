# The channel equaliser on a delay loop between an ADALM2000's output W1 and its input 1+.
# Tested against libiio and iiod over a stand-in device, not on the hardware: check the levels on
# an oscilloscope before you connect a modulator. `reservoir devices ip:192.168.2.1` lists what
# your firmware offers.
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
    oversampling_ratio: 1
    m2k-fabric:
      clk_powerdown: 0
      in_voltage0_powerdown: 0
      in_voltage0_gain: high    # the 2.5 V range
      out_voltage0_powerdown: 0
    m2k-adc-trigger:
      streaming: 1      # do not wait for a trigger between two blocks
    m2k-dac-a:
      oversampling_ratio: 1
      dma_sync: 0
  dac:
    device: m2k-dac-a
    channels: voltage0
    scale: -1.7764e-4   # nominal at this rate, without calibration; the output inverts
    min: -1
    max: 1
    park: 0
readouts:
  main: {rule: rls}
run:
  train: 30000
