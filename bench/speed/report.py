"""The figures as tables and a plot."""

import re

from .stores import STORES

OURS = "crdt-memory"
ROWS = {
    "write": ("One write", "ms"),
    "write_vector": ("One write, with its vector", "ms"),
    "bulk": ("Bulk write", "/s"),
    "bulk_vector": ("Bulk write, with vectors", "/s"),
    "catch_up": ("Catch-up, 500 claims an entry", "/s"),
    "catch_up_single": ("Catch-up, 1 claim an entry", "/s"),
    "search": ("Search", "ms"),
    "open": ("Import and open", "ms"),
}
# How many times as fast as a peer we aim to be.
TARGETS = [
    ("write", "LangGraph", 1),
    ("write", "LangGraph, WAL", 1),
    ("write_vector", "LangGraph", 1),
    ("write_vector", "mem0", 5),
    ("bulk", "floor", 0.5),
    ("bulk_vector", "mem0", 25),
    ("catch_up", "floor", 0.5),
    ("catch_up_single", "floor", 0.5),
    ("search", "LangGraph", 5),
    ("search", "mem0", 30),
    ("open", "LangGraph", 2),
]


def tables(results):
    lines = ["| | " + " | ".join(STORES) + " |", "|---" + "|--:" * len(STORES) + "|"]
    for row, (label, unit) in ROWS.items():
        cells = [_figure(results[row].get(name), unit) for name in STORES]
        lines.append(f"| {label} | {' | '.join(cells)} |")
    lines += ["", "| | Against | Our speed | Target | |", "|---|---|--:|--:|---|"]
    for row, peer, target in TARGETS:
        label, unit = ROWS[row]
        ratio = results[row][OURS] / results[row][peer]
        ratio = 1 / ratio if unit == "ms" else ratio
        verdict = "met" if ratio >= target else "**missed**"
        lines.append(f"| {label} | {peer} | {ratio:.2f}× | {target}× | {verdict} |")
    return "\n".join(lines)


def write_docs(page, text):
    between = re.compile(r"(<!-- bench.speed -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(between.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text()))


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7), layout="constrained")
    for axes, (row, (label, unit)) in zip(figure.subplots(4, 2).flat, ROWS.items(), strict=True):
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
    return f"{number} ms" if unit == "ms" else f"{number}/s"
