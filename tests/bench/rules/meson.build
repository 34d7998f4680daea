rule_peers = static_library(
  'rule_peers',
  'peers.c',
  c_args: peer_flags,
  dependencies: [core, liquid],
  build_by_default: false,
)
benchmark(
  'rules',
  executable(
    'rules_bench',
    'rules_bench.c',
    link_with: rule_peers,
    dependencies: [bench, liquid],
    build_by_default: false,
  ),
  env: test_environment,
  timeout: 300,
)
executable('rls_soak', 'rls_soak.c', dependencies: bench, build_by_default: false)
benchmark('analogue', python, args: files('analogue_bench.py'), env: test_environment, timeout: 300)
