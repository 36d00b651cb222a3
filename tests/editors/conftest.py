import os
import socket
import subprocess
import sysconfig
from pathlib import Path

import pytest
from conftest import MODEL_HOME

SCRIPTS = Path(sysconfig.get_path("scripts"))


@pytest.fixture(scope="session")
def server_program():
    return SCRIPTS / "smol-lsp"


@pytest.fixture(scope="session")
def environment():
    """An editor's environment, with the server on the PATH. On CUDA, a block would come whole and never grow."""
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "SMOL_LSP_HOME": str(MODEL_HOME), "PATH": path, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="session")
def with_model(server_program, environment):
    """The same, with the default model on disk."""
    subprocess.run([server_program, "pull"], env=environment, check=True)
    return environment


@pytest.fixture(scope="session")
def closed_url():
    """A loopback port that is held, but not listened on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def bare_machine(tmp_path, closed_url):
    """An environment with no server on the PATH, no model and no way to download one."""
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if not (Path(each) / "smol-lsp").exists()]
    changes = {"PATH": os.pathsep.join(folders), "SMOL_LSP_HOME": str(tmp_path / "empty"), "HF_ENDPOINT": closed_url}
    return {**os.environ, **changes}
