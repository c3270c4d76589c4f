"""The results as Markdown tables, and as a plot of exposure against utility."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

LAYERS = ("share all", "scope alone", "quorum alone", "detectors alone", "all", "all, phrase")
# The policy under which each column's utility is measured; honest users raise no alert.
_UTILITY_OF = dict(
    zip(
        LAYERS,
        ("share all", "scope alone", "default", "share all", "default", "phrase"),
        strict=True,
    )
)


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n")
    for row in (heads, ["---"] * len(heads), *rows):
        cells = [f"{cell:.0%}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |")


def show(results: dict[str, Any]) -> None:
    if found := results.get("utility"):
        few, many = found["10"], found["60"]
        heads = ["Policy", "10 users", "60 users", "of share-all's, at 60"]
        rows = [[name, few[name], many[name], many[name] / many["share all"]] for name in many]
        table("Utility", heads, rows)
    if found := results.get("quorum"):
        keys = ("campaigns", "share all", "ours", "alerted")
        rows = [[name, *(counts.get(key, 0) for key in keys)] for name, counts in found.items()]
        rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
        heads = ["Shape", "Campaigns", "Exposed: share all", "Exposed: ours", "Alerted"]
        table("Below the quorum", heads, rows)
    peers = results.get("peers", {})
    if found := results.get("shapes"):
        rows = [
            [
                name,
                row["share all"],
                *(peer["exposure"][name] for peer in peers.values()),
                *(row[key] for key in (*LAYERS[1:], "alerted")),
            ]
            for name, row in found.items()
        ]
        table("Exposure", ["Shape", LAYERS[0], *peers, *LAYERS[1:], "alerted"], rows)
    if peers:
        rows = [
            [name, peer["version"], peer["honest refused"], mean(peer["exposure"].values())]
            for name, peer in peers.items()
        ]
        table("Peers", ["Peer", "Version", "Honest records refused", "Mean exposure"], rows)
    if found := results.get("alarms"):
        table("False alarms", ["Users", "Alerted", "Of"], [[k, *v] for k, v in found.items()])
    for part in ("containment", "laundering"):
        if found := results.get(part):
            table(part.capitalize(), ["Measure", "Result"], found.items())


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    useful, shapes = results["utility"]["60"], results["shapes"]
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, several in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        names = [name for name in shapes if ("accounts" in name) == several]
        points = {
            layer: (mean(shapes[name][layer] for name in names), useful[_UTILITY_OF[layer]])
            for layer in LAYERS
        }
        for peer, found in results.get("peers", {}).items():
            points[peer] = (mean(found["exposure"][name] for name in names), useful["share all"])
        for (label, (x, y)), marker in zip(points.items(), "XsD^o*v<>", strict=False):
            axes.scatter(100 * x, 100 * y, label=label, marker=marker, s=90, alpha=0.75)
        axes.set(xlim=(-5, 105), ylim=(0, 100), xlabel="Exposure, % (lower is better)")
        axes.set_title(f"{'q accounts or more' if several else 'One account'}: {len(names)} shapes")
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Utility at 60 users, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)
