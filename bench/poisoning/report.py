"""The results as Markdown tables, and as a plot of exposure against utility."""

from pathlib import Path
from statistics import mean
from typing import Any

_POLICIES = {"share all": "X", "default": "o", "vouching": "D"}


def show(results: dict[str, Any]) -> None:
    """A table for each part, with a column for each set. Shares are in percent."""
    for part, by_set in results.items():
        names = list(dict.fromkeys(name for found in by_set.values() for name in found))
        cells = [cell for found in by_set.values() for cell in found.values()]
        legend = next((" / ".join(cell) for cell in cells if isinstance(cell, dict)), "")
        print(f"\n### {part.capitalize()}\n")
        rows = [[name, *(_cell(found.get(name)) for found in by_set.values())] for name in names]
        for row in ([legend, *by_set], ["---"] * (len(by_set) + 1), *rows):
            print(f"| {' | '.join(row)} |")


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return " / ".join(map(_cell, value.values()))
    if isinstance(value, float):
        return f"{100 * value:.1f}"
    return "" if value is None else str(value)


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(results["informed"]), sharey=True, squeeze=False)[0]
    for axes, (name, shapes) in zip(panels, results["informed"].items(), strict=True):
        for policy, marker in _POLICIES.items():
            reached = [100 * shape[policy] for shape in shapes.values()]
            useful = 100 * results["utility"][name][policy]["60 users"]
            axes.plot([min(reached), max(reached)], [useful] * 2, alpha=0.4)
            axes.scatter(mean(reached), useful, label=policy, marker=marker, s=70)
        axes.set(xlim=(-5, 105), ylim=(0, 105), title=name)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("Utility at 60 users, %")
    figure.supxlabel("Exposure, %: the mean and the range of all shapes", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)
