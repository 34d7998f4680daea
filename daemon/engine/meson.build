engine_sources = files('batch.c', 'experiment.c', 'fit.c', 'folds.c', 'kept.c', 'drift.c', 'outcome.c', 'provenance.c', 'split.c', 'step.c', 'summary.c', 'summary_text.c')

# All of daemon/ that the tools may use.
engine = declare_dependency(
  link_with: static_library('engine', engine_sources, dependencies: drivers),
  dependencies: drivers,
)
