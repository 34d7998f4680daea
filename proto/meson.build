proto_sources = files(
  'arrays.c',
  'control_client.c',
  'endpoint.c',
  'json.c',
  'npy.c',
  'readout_json.c',
  'weights_json.c',
  'recording.c',
  'subscriber.c',
)
proto_dependencies = [core, glib, jansson, zmq]

proto = declare_dependency(
  link_with: static_library('proto', proto_sources, dependencies: proto_dependencies),
  dependencies: proto_dependencies,
)
