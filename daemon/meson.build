daemon = declare_dependency(dependencies: [drivers])
