"""Training an analogue layer: the whole daemon, beside a digital readout of the same states."""

from lab import CONFIGS, summary


def microseconds(rule, nodes, train, frames):
    overrides = [f"readouts={{main: {{rule: {rule}}}}}", f"source.nodes={nodes}",
                 f"source.layer.decay={1.5 / nodes}", f"run.train={train}", f"run.frames={frames}",
                 "run.baseline=false"]
    return min(summary(CONFIGS / "analogue-readout.yaml", *overrides)["seconds"]
               for _ in range(3)) * 1e6 / frames


for nodes in (20, 50, 200):
    for title, train, frames in (("training", 400 * nodes, 400 * nodes + 200),
                                 ("testing", 1000, 1_000_000)):
        ours, digital = (microseconds(rule, nodes, train, frames) for rule in ("analogue", "rls"))
        print(f"{nodes:4} nodes, {title:9}{ours:8.2f} us a frame (rls {digital:.2f})")
