mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
tool_dependencies += mpi
tool_sources += files(
  'best_yaml.c',
  'contest.c',
  'daemon_evaluator.c',
  'daemon_state.c',
  'evaluator.c',
  'evolution.c',
  'genome.c',
  'grid.c',
  'journal.c',
  'offline_evaluator.c',
  'progress.c',
  mpi.found() ? 'ranks_mpi.c' : 'ranks_none.c',
  'results_csv.c',
  'search.c',
  'workers.c',
)
