task: {kind: channel, delay: 2}
source: {kind: optoelectronic}
drive: {nodes: 20, samples_per_node: 2}
run: {washout: 50, train: 1500, frames: 3000}
