# The faster of the two counts.
plain_loops = []
foreach width : ['256', '512']
  plain_loops += executable(
    'plain_loop_' + width,
    'plain_loop.c',
    c_args: peer_flags + cc.get_supported_arguments('-mprefer-vector-width=' + width),
    dependencies: cc.find_library('m'),
    build_by_default: false,
  )
endforeach

foreach name, arguments : {'whole_daemon': plain_loops, 'recording': [], 'idle': []}
  benchmark(
    name,
    python,
    args: files(name + '.py') + arguments,
    env: test_environment,
    depends: reservoird,
    timeout: 300,
  )
endforeach

latency = executable('latency', 'latency.c', dependencies: [bench, glib, zmq], build_by_default: false)
benchmark('latency', latency, args: reservoird)
