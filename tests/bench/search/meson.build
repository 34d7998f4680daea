cmaes_counts = executable('cmaes_counts', 'cmaes_counts.c', dependencies: core, build_by_default: false)
benchmark('cmaes', python, args: [files('cmaes_peer.py'), cmaes_counts], env: test_environment, timeout: 600)
