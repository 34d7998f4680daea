tool_sources += files('history.c', 'news.c', 'prometheus.c', 'series.c', 'terminal.c', 'view.c')

# The page is built into the program, so that it works the same from the build folder and installed.
xxd = find_program('xxd')
page_files = []
foreach file : [
  'chart.js',
  'confusion.js',
  'dom.js',
  'icon.svg',
  'index.html',
  'learning.js',
  'lists.js',
  'main.js',
  'readout.js',
  'reservoir.js',
  'style.css',
  'tiles.js',
]
  name = 'page_' + file.underscorify()
  page_files += 'X("/@0@", @1@)'.format(file, name)
  tool_sources += custom_target(
    input: 'page' / file,
    output: name + '.c',
    command: [xxd, '-i', '-n', name, '@INPUT@'],
    capture: true,
  )
endforeach
configure_file(output: 'page_files.h', configuration: {'PAGE_FILES(X)': ' '.join(page_files)})

tool_dependencies += dependency('libmicrohttpd', include_type: 'system')
