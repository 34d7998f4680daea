# Without -Dfuzz they are only compiled, so that they keep up with the code.
linked = {
  'matlab': formats['matlab'],
  'npz': formats['zip'],
  'workbook': formats['zip'],
}
foreach name : ['config', 'control', 'npy', 'recording', 'stream', 'table'] + linked.keys()
  format = linked.get(name, [[], []])
  build_target(
    name + '_fuzz',
    name + '_fuzz.c',
    format[0],
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    dependencies: [daemon] + format[1],
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
  )
endforeach
