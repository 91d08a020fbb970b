"""Run benchmarks one after another, and print each as a Markdown table."""

import importlib
import os
import platform
from itertools import groupby

import click
from threadpoolctl import threadpool_info

SPEED = ["simpls", "paper_method", "default_method", "embedding", "interfaces", "app"]
NAMES = [
    *SPEED,
    "scale",
    "large_folders",
    "many_classes",
    "whole_job",
    "whole_job_answers",
    "whole_job_logistic",
    "whole_job_fine_tuning",
    "whole_job_rates",
    "accuracy",
    "learning_curves",
    "zero_shot",
    "answers",
]
NAMES += [
    "labelling",
    "labelling_verdicts",
    "labelling_wait",
    "words",
    "colour",
    "attention",
    "thorough",
    "trust",
    "tables",
]
NAMES += ["devices", "gpu", "bounds", "numbers", "finding", "detr", "boxing", "team"]


@click.command(epilog=f"NAMES: {', '.join(NAMES)}. With none, the first {len(SPEED)}: the timings.")
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAMES]...")
def main(names: tuple[str, ...]) -> None:
    """Run each job beside its peer. ATTRILENS_DATA names the folder of data sets."""
    modules = [importlib.import_module(f"benchmarks.{name}") for name in names or SPEED]
    kernels = {info.get("architecture") for info in threadpool_info()} - {None}
    print(f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernels {', '.join(kernels)}")
    for module in modules:
        print(f"\n## {module.__doc__.splitlines()[0]}")
        for header, rows in groupby(module.run(), tuple):
            print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
            for row in rows:
                print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
