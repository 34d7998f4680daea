tool_sources += files(
  'feed.c',
  'fit.c',
  'lag_fit.c',
  'plan.c',
  'report.c',
  'score.c',
  'timeliness.c',
  'trial.c',
)
