# Plays the kernel's part for the real libiio and iiod: see __init__.py.
stand_in = executable(
  'stand_in',
  files('converter.c', 'isolate.c', 'physics.c', 'stand_in.c'),
  dependencies: [glib, cc.find_library('m')],
)
