# Plays the kernel's part for the real libiio and iiod: see __init__.py.
rig_dma = shared_module('rig_dma', 'dma.c', override_options: ['b_sanitize=none'])
stand_in = executable(
  'stand_in',
  files('adalm2000.c', 'converter.c', 'isolate.c', 'physics.c', 'stand_in.c'),
  # A kernel keeps time however slow the program under test is.
  c_args: ['-O2', '-fno-sanitize=all'],
  link_args: '-fno-sanitize=all',
  dependencies: [glib, cc.find_library('m')],
  link_depends: rig_dma,
)
