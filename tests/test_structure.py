"""Rules of the architecture that import-linter cannot state."""

import ast
import re
from pathlib import Path

import networkx
import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["crdt_memory", "sync/crdt_memory_sync", "integrity/crdt_memory_integrity"]
FOLD_SQL = re.compile(
    r"\b(?:FROM|JOIN|INTO|UPDATE|ON|TABLE)\s+\"?"
    r"(?:entries|heads|ops|repeats|links|changes|pending|state|honoured|words\w*|word_places)\b(?!\.)"
)
RAW_ACCESS = {"select_ops", "scan_ops", "read_op", "OP_COLUMNS"}


@pytest.fixture(scope="module")
def modules():
    found = {}
    for package in map(ROOT.joinpath, PACKAGES):
        for path in package.rglob("*.py"):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            found[name] = ast.parse(path.read_text())
    return found


def outside_the_store(modules):
    return {n: tree for n, tree in modules.items() if not n.startswith("crdt_memory._store.")}


def sql_on_the_fold(tree):
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [text for text in texts if isinstance(text, str) and FOLD_SQL.search(text)]


def imports(name, tree, modules):
    """Also those under TYPE_CHECKING, or inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            candidates = [[alias.name] for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = name.split(".")[: -node.level] if node.level else []
            base = ".".join([*package, *filter(None, [node.module])])
            candidates = [[f"{base}.{alias.name}", base] for alias in node.names]
        else:
            continue
        for names in candidates:
            files = (each + end for each in names for end in ("", ".__init__"))
            if target := next((file for file in files if file in modules), None):
                yield target


def test_only_the_store_has_sql_on_the_folds_tables(modules):
    assert sql_on_the_fold(ast.parse('f"SELECT {x} FROM mine CROSS JOIN ops ON n = op"'))
    found = {name: sql_on_the_fold(tree) for name, tree in outside_the_store(modules).items()}
    assert {name: texts for name, texts in found.items() if texts} == {}


def test_only_the_store_selects_ops_by_a_condition(modules):
    users = {
        name
        for name, tree in outside_the_store(modules).items()
        for node in ast.walk(tree)
        if RAW_ACCESS & {getattr(node, field, None) for field in ("name", "id", "attr")}
    }
    assert users == set()


def test_a_query_that_returns_unjudged_ops_says_so(modules):
    names = [
        node.name
        for name, tree in modules.items()
        if name.startswith("crdt_memory._store.queries.")
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and re.search(r"\bOp\b", ast.unparse(node.returns))
    ]
    assert "unjudged_by_id" in names
    assert [n for n in names if not n.startswith(("unjudged", "_")) and n not in RAW_ACCESS] == []


def test_no_files_import_each_other(modules):
    graph = networkx.DiGraph(
        (name, target) for name, tree in modules.items() for target in imports(name, tree, modules)
    )
    assert graph.has_edge("crdt_memory._store.fold", "crdt_memory._store.text_index")
    cycles = [sorted(c) for c in networkx.strongly_connected_components(graph) if len(c) > 1]
    assert cycles == []
