proto_sources = files('json.c', 'readout_json.c', 'weights_json.c')
proto_dependencies = [core, glib, jansson, zmq]

subdir('npy')

proto = declare_dependency(
  link_with: static_library('proto', proto_sources, dependencies: proto_dependencies),
  dependencies: proto_dependencies,
)
