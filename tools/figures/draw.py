"""Redraws the figures of the two papers from runs of reservoird and reservoir."""

import argparse
import os
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt

import analogue_layer
import delay_paper
import ring_paper
from reservoird import BadInput, RunFailed
from runner import ROOT, Runner

FIGURES = {
    "noise-levels": ring_paper.noise_levels,
    "decay-speeds": ring_paper.decay_speeds,
    "online-offline": ring_paper.online_offline,
    "switching-channel": ring_paper.switching_channel,
    "analogue-readout": analogue_layer.analogue_readout,
    "evolution": delay_paper.evolution,
    "lag-profiles": delay_paper.lag_profiles,
    "delay-variance": delay_paper.delay_variance,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev figures", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FIGURE",
                        help=f"any of {', '.join(FIGURES)}; default: all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where the programs are")
    parser.add_argument("-o", "--output", type=Path, help="default: figures/ in the build folder")
    parser.add_argument("--quick", action="store_true", help="tiny runs, to test this script")
    parser.add_argument("--generations", type=int, default=100,
                        help="of each search; default: 100, as in the paper")
    parser.add_argument("--resume", action="store_true", help="go on with the earlier searches")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FIGURES):
        parser.error(f"no figure is called {unknown.pop()}; choose from {', '.join(FIGURES)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    output = arguments.output or arguments.build / "figures"
    if not (arguments.build / "reservoir").exists():
        sys.exit(f"{arguments.build} has no programs; run `tools/dev build`, or give --build")
    os.environ["PATH"] = os.pathsep.join([str(arguments.build.resolve()), *os.get_exec_path()])
    runner = Runner(output / "data", arguments.quick, arguments.generations, arguments.resume)
    runner.folder.mkdir(parents=True, exist_ok=True)
    matplotlib.use("agg")
    matplotlib.rcParams.update({"figure.constrained_layout.use": True, "axes.titlesize": "medium"})
    for name in arguments.names or FIGURES:
        try:
            figure = FIGURES[name](runner)
        except (BadInput, RunFailed) as failure:
            sys.exit(f"{name}: {failure}")
        figure.savefig(output / f"{name}.png", dpi=40 if arguments.quick else 130)
        plt.close(figure)
        print(output / f"{name}.png", flush=True)


if __name__ == "__main__":
    main()
