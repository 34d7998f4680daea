# Without -Dfuzz they are only compiled, so that they keep up with the code.
foreach name : ['config', 'control', 'npy', 'recording', 'stream', 'table']
  build_target(
    name + '_fuzz',
    name + '_fuzz.c',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    dependencies: daemon,
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
  )
endforeach
