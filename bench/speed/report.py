"""The figures as tables and a plot."""

from functools import partial
from pathlib import Path

from .stores import STORES

PAGE = Path(__file__).parents[2] / "docs" / "measurements" / "speed.md"
OURS = "crdt-memory"
ROWS = {
    "write": ("One write", "ms"),
    "write_indexed": ("One write, with the indexing that it puts off", "ms"),
    "rewrite": ("One write that replaces another, with its indexing", "ms"),
    "write_vector": ("One write, with its vector", "ms"),
    "bulk": ("Bulk write, with its indexing", "/s"),
    "bulk_vector": ("Bulk write, with vectors", "/s"),
    "close": ("Closing after all those writes", "ms"),
    "catch_up": ("Catch-up, 500 claims an entry", "/s"),
    "catch_up_single": ("Catch-up, 1 claim an entry", "/s"),
    "arrival": ("A node's CPU for an entry that arrives alone", "ms"),
    "search": ("Search", "ms"),
    "open": ("Import and open", "ms"),
    "disk_short": ("Disk for a single claim of three words", "bytes"),
    "disk": ("Disk for a single claim of ten words", "bytes"),
}
COMPARED = ("floor", "0.1.0", "LangGraph", "LangGraph, WAL", "mem0")
PLOTTED = ("write_indexed", "write_vector", "bulk", "bulk_vector")
PLOTTED += ("catch_up", "catch_up_single", "search", "open")


def tables(results):
    figures = _table("", STORES, lambda row, name: _figure(results[row].get(name), ROWS[row][1]))
    ratios = _table("How many times as fast, or as small, as", COMPARED, partial(_ratio, results))
    return f"{figures}\n\n{ratios}"


def _table(title, names, cell):
    lines = [f"| {title} | {' | '.join(names)} |", "|---" + "|--:" * len(names) + "|"]
    for row, (label, _) in ROWS.items():
        lines.append(f"| {label} | {' | '.join(cell(row, name) for name in names)} |")
    return "\n".join(lines)


def _ratio(results, row, name):
    if name not in results[row]:
        return ""
    ratio = results[row][OURS] / results[row][name]
    return f"{ratio if ROWS[row][1] == '/s' else 1 / ratio:.2f}×"


def write_docs(module, text):
    """Put a module's figures between its marks on the page."""
    before, mark, rest = PAGE.read_text().partition(f"<!-- {module} -->\n")
    PAGE.write_text(f"{before}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}")


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7), layout="constrained")
    for axes, row in zip(figure.subplots(4, 2).flat, PLOTTED, strict=True):
        label, unit = ROWS[row]
        names = sorted(results[row], key=results[row].get, reverse=unit == "ms")
        values = [results[row][name] for name in names]
        colours = ["#2563eb" if name == OURS else "#b6bcc6" for name in names]
        bars = axes.barh(names, values, color=colours)
        axes.bar_label(bars, [_figure(value, unit) for value in values], padding=3, fontsize=9)
        better = "lower" if unit == "ms" else "higher"
        axes.set_title(f"{label} ({better} is better)", loc="left", fontsize=10)
        axes.set(xticks=[], xlim=(0, max(values) * 1.25))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=90)


def _figure(value, unit):
    if value is None:
        return ""
    number = (
        f"{float(f'{value:.3g}'):,.0f}"
        if value >= 100
        else f"{value:.2g}"
        if value < 1
        else f"{value:.1f}"
    )
    return f"{number}/s" if unit == "/s" else f"{number} {unit}"
