"""The results as Markdown, each beside the figure that the paper prints."""

import numpy as np

from benchmarks.reproduce.experiment import Results

PAPER_CLASSES = {
    "ours": ("Latent attributes", "59.6 / 40.9"),
    "features": ("Base features", "58.5 / 35.5"),
    "semantic": ("Semantic attributes", "56.1 / 34.3"),
    "discriminative": ("Semantic + discriminative", "59.4 / 37.7"),
    "unweighted": ("Base features, no class weights", ""),
}


def markdown(results: Results) -> str:
    """The page ``results.md``."""
    within, across = results["within"], results["across"]
    counts = ", ".join(
        f"{split} {count['used']:,} of {count['listed']:,}"
        for split, count in results["objects"].items()
    )
    stand_in = "" if "yahoo" in results["objects"] else ", standing in for a-Yahoo"
    parts = [
        "# The paper's results and ours",
        f"Features: {results['backbone']['name']}, {results['backbone']['width']:,} wide. "
        f"Objects whose image could be read: {counts}. "
        f"Across category: {across['name']}{stand_in}.",
        "## Figure 3: latent attributes and whitening",
        "![Figure 3](figure3.png)",
        _curves(results),
        "The paper finds PLS slightly ahead within category, and wPLS up to 3 points ahead across.",
        "## Figure 4: the latent space beside PCA",
        "![Figure 4](figure4.png)",
        _table(
            ["Per-class accuracy of LDA", "2 dimensions", "3 dimensions"],
            [
                [name, *(f"{value:.1f}" for value in accuracy.values())]
                for name, accuracy in results["separation"].items()
            ],
        ),
        "## Figure 5: attributes against the direct baseline",
        "![Figure 5](figure5.png)",
        _attributes(within, across),
        "The 95% interval of the gain within category is {:+.2f} to {:+.2f}.".format(
            *within["gain_interval"]
        ),
        "## Table 1: classes, overall / per class",
        _classes(results),
        "## Table 2: zero-shot, overall / per class",
        _zero_shot(across),
        "## Training times",
        _training(results["training"]),
        "## Time taken by this run",
        _table(
            ["Stage", "Seconds"],
            [[name, f"{value:.0f}"] for name, value in results["seconds"].items()]
            + [["All", f"{sum(results['seconds'].values()):.0f}"]],
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _table(header: list, rows: list[list]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _pair(values: list[float]) -> str:
    return "{:.1f} / {:.1f}".format(*values)


def _curves(results: Results) -> str:
    rows = [
        [f"{side['name']}, {name}", *(f"{auc:.1f}" for auc in curve)]
        for side in (results["within"], results["across"])
        for name, curve in side["curves"].items()
    ]
    return _table(["Mean AUC", *results["sizes"]], rows)


def _attributes(within: Results, across: Results) -> str:
    def column(side: Results) -> list[str]:
        ours, direct = (np.array(side[m]["by_attribute"], float) for m in ("ours", "direct"))
        gains = (ours - direct)[~np.isnan(ours)]
        return [
            *(f"{np.mean(side[m]['by_task']):.2f}" for m in ("ours", "direct")),
            f"{(gains > 0).sum()} of {len(gains)}",
            f"{gains.max():.1f}",
            ", ".join(map(str, side["n_components"])),
        ]

    columns = [
        ["Mean AUC, latent", "Mean AUC, direct", "Attributes that gain", "Largest gain"],
        ["85.35", "83.54", "49 of 64", "6.6", "35"],
        column(within),
        ["", "", "58%", "23", "35"],
        column(across),
    ]
    columns[0].append("Latent attributes chosen")
    header = ["", "Paper, a-Pascal", within["name"], "Paper, a-Yahoo", across["name"]]
    return _table(header, [list(row) for row in zip(*columns, strict=True)])


def _classes(results: Results) -> str:
    m, d = len(results["attributes"]), results["backbone"]["width"]
    widths = {"ours": m, "semantic": m, "discriminative": m + results["n_splits"]}
    rows = [
        [title, f"{widths.get(name, d):,}", paper, _pair(results["classes"][name])]
        for name, (title, paper) in PAPER_CLASSES.items()
    ]
    return _table(["Classes from", "Dimensions", "Paper", "Here"], rows)


def _zero_shot(across: Results) -> str:
    tasks = across["zero_shot_by_task"]
    folds = tasks if len(tasks) > 1 else []
    methods = [("Latent", "ours", "25.53 / 23.94"), ("Direct", "direct", "24.02 / 21.91")]
    rows = [
        [title, paper, _pair(across["zero_shot"][name]), *(_pair(fold[i]) for fold in folds)]
        for i, (title, name, paper) in enumerate(methods)
    ]
    header = ["Attributes", "Paper, a-Yahoo", across["name"]]
    return _table(header + [f"Fold {i + 1}" for i in range(len(folds))], rows)


def _training(seconds: dict[str, float]) -> str:
    rows = [
        ["Latent, all of it", "20.2 min", f"{seconds['ours']:.1f} s"],
        ["Latent, once the number of components is known", "4.4 min", f"{seconds['final']:.1f} s"],
        ["Direct", "826.65 min", f"{seconds['direct']:.1f} s"],
        ["Direct over latent", "41x", f"{seconds['direct'] / seconds['ours']:.1f}x"],
    ]
    return _table(["Training", "Paper", "Here"], rows)
