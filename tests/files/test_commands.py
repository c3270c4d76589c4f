"""`crdt-memory import` and `export`."""

import io
import json
import signal
import subprocess
import sys

import pytest

from crdt_memory._cli import main

TABLE = "subject,predicate,value,source\nacme,plan,pro,crm\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main([*line.split(), "--dir", "agent"]), *capsys.readouterr()

    return run


def test_bad_lines_are_named_and_fail_the_command(run, tmp_path):
    (tmp_path / "a.csv").write_text(TABLE + "torn,\x1b[2J\n")
    status, out, err = run("import a.csv")
    assert (status, out) == (1, "a.csv (csv): 1 added, 1 refused.\n")
    assert "a.csv, line 3: it ends after 2 of 4 cells" in err
    report = json.loads(run("import a.csv --json")[1])
    assert (report["ok"], report["unchanged"], report["problems"][0]["line"]) == (False, 1, 3)


def test_pipes_in_and_out(run):
    assert run("import -", TABLE)[0] == 0
    assert run("import - --user dana --format text", "Prefers e-mail")[0] == 0
    assert json.loads(run("export -")[1])["origin"] == "source:crm"
    assert json.loads(run("export - --user dana")[1])["text"] == "Prefers e-mail"
    assert run("export out.csv")[:2] == (0, "Wrote 1 record to out.csv.\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import gone.csv", "no file gone.csv"),
        ("import -", "what kind of file the input is"),
        ("import a.csv --every 5m", "--reconcile"),
        ("import a.csv --reconcile --every soon", "length of time"),
        ("import a.csv --encoding klingon", "no text encoding"),
        ("export out.xlsx", "no export format"),
    ],
)
def test_mistakes_are_explained(run, tmp_path, line, cause):
    (tmp_path / "a.csv").write_text(TABLE)
    run("import a.csv")
    status, _, err = run(line, "a,b,c\n")
    assert status == 1
    assert cause in err


def test_every_keeps_a_source_current_through_a_bad_snapshot(founder, tmp_path):
    def publish(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(tmp_path / "crm.csv")

    publish(TABLE)
    program = (  # A shell starts background jobs with interrupts ignored.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from crdt_memory._cli import main; raise SystemExit(main())"
    )
    options = ["--reconcile", "--every", "0.05s", "--json", "--dir", founder.path]
    command = [sys.executable, "-c", program, "import", tmp_path / "crm.csv", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["added"] == 1
            publish("")
            assert b"Skipped this round" in process.stderr.readline()
            assert founder.get("acme", "plan").value == "pro"
            publish(TABLE.replace("pro", "free"))
            assert json.loads(process.stdout.readline())["revised"] == 1
            assert founder.get("acme", "plan").value == "free"
        finally:
            process.send_signal(signal.SIGINT)
            _, remarks = process.communicate()
    assert process.returncode == 0, remarks


def test_every_follows_a_folder_and_names_a_file_that_goes_bad(founder, tmp_path):
    def publish(name, content):
        (tmp_path / "next").write_bytes(content)
        (tmp_path / "next").replace(tmp_path / "kb" / name)

    (tmp_path / "kb").mkdir()
    publish("acme.md", b"---\nplan: pro\n---\n")
    options = ["--reconcile", "--every", "0.05s", "--dir", founder.path]
    command = [sys.executable, "-m", "crdt_memory", "import", tmp_path / "kb", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            publish("acme.md", b"---\nplan: free\n---\n")
            process.stdout.readline()
            assert founder.get("acme", "plan").value == "free"
            publish("scan.md", b"%PDF-1.7")
            assert b"kb/scan.md: it is a PDF" in process.stderr.readline()
        finally:
            process.terminate()


@pytest.mark.parametrize("flag", ["", "--secrets mask"])
def test_a_key_in_a_folder_is_masked_or_pointed_out(run, tmp_path, flag):
    key = "ghp_" + "x0" * 18
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/ci.md").write_text(f"CI deploys with {key}")
    status, _, err = run(f"import docs {flag}")
    assert status == 0 and key not in err
    assert ("docs/ci.md: A key or token" in err) == (key in run("export -")[1]) == (not flag)
