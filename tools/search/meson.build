mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
tool_dependencies += mpi
tool_sources += files(
  'conclusion.c',
  'daemon_evaluator.c',
  'evaluator.c',
  'evolution.c',
  'genome.c',
  'grid.c',
  'journal.c',
  mpi.found() ? 'ranks_mpi.c' : 'ranks_none.c',
  'population.c',
  'results.c',
  'search.c',
  'workers.c',
)
