"""What a watch, a mirror, an export or a graph returns is carried by the reader's next write."""

import pytest

READS = {
    "watch": lambda view, _: view.watch(since="start").poll(),
    "mirror": lambda view, _: view.yjs_mirror()["beliefs"].to_py(),
    "graph": lambda view, _: view.graph(),
    "export": lambda view, folder: view.export(folder / "out.jsonl"),
    "graph export": lambda view, folder: view.export(folder / "out.graphml"),
}


def exposed(memory):
    return memory.guard.quarantine(origin="web:bad.example", dry_run=True).exposed


@pytest.mark.parametrize("read", READS)
def test_a_quarantine_finds_who_wrote_after_reading(founder, tmp_path, read):
    founder.believe("acme", "plan", "free", origin="web:bad.example")
    dana, eli = founder.view(user="dana"), founder.view(user="eli")
    READS[read](dana, tmp_path)
    dana.remember("Acme pays nothing")
    eli.remember("Read nothing")
    assert exposed(founder) == ("dana",)


def test_exporting_a_users_graph_exposes_the_exporter_and_not_the_user(founder, tmp_path):
    founder.believe("acme", "plan", "free", origin="web:bad.example")
    founder.export(tmp_path / "out.graphml", user="dana")
    founder.view(user="dana").remember("Read nothing")
    founder.remember("Acme pays nothing")
    assert exposed(founder) == (f"agent:{founder.name}",)


def test_a_watch_keeps_what_other_reads_showed_and_adds_none_of_its_readers_words(founder):
    first = founder.believe("acme", "plan", "free", origin="web:bad.example")
    dana = founder.view(user="dana")
    watch = dana.watch()
    dana.get("acme", "plan")
    dana.remember("One")
    second = founder.believe("acme", "seats", 3)
    assert len(watch.poll()) == 2
    note = dana.remember("Two")
    with founder._replica.db.read():
        shown = founder._replica.unjudged.by_id(bytes.fromhex(note.id)).shown
    assert {op_id.hex() for op_id in shown} == {first.id, second.id}
