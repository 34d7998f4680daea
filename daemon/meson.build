daemon_dependencies = [drivers]
daemon = declare_dependency(
  link_with: static_library('daemon', files('process.c'), dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)
