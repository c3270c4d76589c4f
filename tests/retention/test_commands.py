from tests.cli.terminal import run


def test_retain_and_compact():
    for value in ("free", "pro", "gold"):
        run(f"believe acme plan {value}")
    assert "Nothing to drop" in run("compact").out
    assert "for 0s" in run("retain 0s").out
    assert "Would drop 2 dead ops" in run("compact --dry-run").out
    assert run("compact --json").json["ops"] == 2
    assert "all sound" in run("verify").out
    assert "for ever" in run("retain forever").out
