import os
import re
import shlex
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import MODEL_HOME
from editors.drivers import playground
from editors.drivers.waiting import until

from smol_lsp.server.playground.documents import Offered
from support.playground import in_process

SCRIPTS = Path(sysconfig.get_path("scripts"))
UNHURRIED = Path(__file__).with_name("drivers") / "unhurried.py"


def _with_server(environment, folder, command):
    """Puts a shell command first on the PATH, as `smol-lsp`."""
    folder.mkdir(exist_ok=True)
    (folder / "smol-lsp").write_text(f"#!/bin/sh\n{command}\n")
    (folder / "smol-lsp").chmod(0o755)
    return {**environment, "PATH": f"{folder}{os.pathsep}{environment['PATH']}"}


@pytest.fixture(scope="session")
def server_program():
    return SCRIPTS / "smol-lsp"


@pytest.fixture(scope="session")
def unhurried_command():
    return [sys.executable, "-P", str(UNHURRIED)]


@pytest.fixture(scope="session")
def environment(tmp_path_factory, unhurried_command):
    """An editor's environment, with the server on the PATH. On CUDA, a block would come whole and never grow."""
    plain = {**os.environ, "SMOL_LSP_HOME": str(MODEL_HOME), "CUDA_VISIBLE_DEVICES": ""}
    # The program sets this itself, but `unhurried` has loaded NumPy by then.
    plain["OPENBLAS_NUM_THREADS"] = "1"
    return _with_server(plain, tmp_path_factory.mktemp("bin"), f'exec {shlex.join(unhurried_command)} "$@"')


@pytest.fixture(scope="session")
def with_model(server_program, environment):
    """The same, with the default model on disk."""
    subprocess.run([server_program, "pull"], env=environment, check=True)
    return environment


@pytest.fixture(scope="module")
def overheard(tmp_path_factory, with_model, unhurried_command):
    """For an editor that shows no status: its environment, and a wait for the server to tell it that it is ready."""
    folder = tmp_path_factory.mktemp("overheard")
    said = folder / "said"
    said.touch()
    command = f'{shlex.join(unhurried_command)} "$@" | tee {shlex.quote(str(said))}'
    is_ready = re.compile(rb'"state": ?"ready"').search
    return _with_server(with_model, folder, command), lambda: until(said.read_bytes, is_ready)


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


@pytest.fixture(scope="module", params=playground.BROWSERS)
def browser(request):
    with playground.launched(request.param) as launched:
        yield launched


@pytest.fixture
def url(model, no_time_limits):
    """A playground with a scripted model, and an empty file of the user's."""
    file = Offered(playground.MARKUP, "file:///project/main.py", "python", "", "", playground.MARKUP)
    with in_process(file) as served:
        yield served
        model.may_step.set()


@pytest.fixture
def page(browser, url):
    with playground.opened(browser, url) as opened:
        yield opened


@pytest.fixture
def suggest(page, model):
    def shown(before="total = ", after="", script="price * count"):
        model.script = script
        page.put(before, after)
        until(page.ghost, bool)

    return shown
