"""Generated requests, well-formed or not, meet no server error and get the documented answers."""

import os
import subprocess
import sys

import pytest

from crdt_memory._web.tokens import Tokens
from tests.web.helper import ORDER

EXAMPLES = os.environ.get("CRDT_MEMORY_HTTP_EXAMPLES")  # Set it for a longer run.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


@pytest.mark.parametrize("role", ["operator"] + ["admin", "backend"] * bool(EXAMPLES))
def test_schemathesis_finds_nothing(server, founder, tmp_path, role):
    founder.believe("acme", "plan", "pro")
    founder.believe("acme", "plan", "free", origin="tool:crm")
    founder.view(user="mallory").remember(ORDER)
    secret, _ = Tokens(founder).create("schemathesis", role=role)
    phases = "examples,coverage,fuzzing,stateful" if EXAMPLES else "fuzzing"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {secret}", "--checks", CHECKS, "--phases", phases),
        *("--seed", "1", "--max-examples", EXAMPLES or "5", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--no-color"),
        *("--exclude-path", "/v1/changes"),  # It never ends.
    ]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert founder.verify().entries > 3, "no generated write was accepted"
