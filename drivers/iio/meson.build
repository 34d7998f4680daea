driver_dependencies += dependency('libiio', version: ['>=0.24', '<1'], include_type: 'system')
driver_sources += files(
  'adalm2000.c',
  'adc.c',
  'attributes.c',
  'capture.c',
  'column.c',
  'connection.c',
  'dac.c',
  'iio_source.c',
  'input_lock.c',
  'instrument.c',
  'loss.c',
  'parallel.c',
  'plan.c',
  'playback.c',
  'supervisor.c',
  'volts.c',
)
