configure_file(
  input: 'reservoird@.service.in',
  output: 'reservoird@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('reservoird.sysusers', rename: 'reservoird.conf', install_dir: 'lib/sysusers.d')
install_data('70-reservoird.rules', install_dir: 'lib/udev/rules.d')
