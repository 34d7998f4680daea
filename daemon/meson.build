subdir('engine')

daemon_sources = files(
  'event_log.c',
  'control/checkpoint.c',
  'control/recipe.c',
  'control/reload.c',
  'control/replay.c',
  'control/request.c',
  'control/session.c',
  'control/steering.c',
  'control/storage.c',
  'log.c',
  'monitor.c',
  'pipeline/acquisition.c',
  'pipeline/learning.c',
  'pipeline/pipeline.c',
  'pipeline/stream_queue.c',
  'publish/publisher.c',
  'publish/streamer.c',
  'publish/telemetry.c',
  'reasons.c',
  'record/comparison.c',
  'record/recorder.c',
  'record/track_set.c',
  'record/track.c',
  'sync/fifo.c',
)
daemon_dependencies = [engine, dependency('liburing'), dependency('libsystemd')]

daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)
