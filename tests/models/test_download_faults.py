"""Each fault really happens, and ends in recovery or in one message with the cause and the fix."""

import re
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from support.editor import spawned
from support.hub import REPOSITORY, Hub

PULL = ("pull", REPOSITORY)
IMPATIENT = {"HF_HUB_ETAG_TIMEOUT": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "1"}
WEIGHTS = "get model.safetensors"


@pytest.fixture
def dead_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.mark.parametrize(
    ("step", "fault", "cause"),
    [
        ("api", 403, "(HTTP 403). Check the name"),
        ("api", 404, "Check the name"),
        ("api", "silence", "stopped answering"),
        ("api", "page", "sign-in page"),
        ("head config.json", "silence", "stopped answering"),
        ("get tokenizer.json", "page", "is not valid JSON"),
        ("range model.safetensors", "page", "is not a safetensors file"),
        (WEIGHTS, 503, "HTTP 503"),
        (WEIGHTS, "page", "doesn't match its checksum"),
        (WEIGHTS, "flip", "doesn't match its checksum"),
        (WEIGHTS, "cut", "cut short"),
        (WEIGHTS, "stall", "stopped answering"),
    ],
)
def test_a_faulty_hub_is_named_and_the_next_try_works(step, fault, cause, hub, program, home):
    hub.faults[step] = fault
    message = program.fails(*PULL, **(IMPATIENT if fault in ("silence", "stall") else {}))
    assert cause in message and hub.url in message and "smol-lsp pull" not in message
    assert not list(home.rglob("manifest.json"))
    hub.faults.clear()
    assert "is ready" in program.succeeds(*PULL)


def test_an_unknown_model(program):
    assert "has no model team/other. Check the name" in program.fails("pull", "team/other")


def test_no_network(program, dead_address):
    message = program.fails(*PULL, HF_ENDPOINT=dead_address)
    assert "refused" in message and "Check the network" in message


def test_offline_mode_is_named(program, hub):
    assert "HF_HUB_OFFLINE is set" in program.fails(*PULL, HF_HUB_OFFLINE="1")
    assert not hub.steps


def test_offline_the_model_comes_from_hugging_faces_own_cache(program, hub):
    fetch = f"from huggingface_hub import hf_hub_download as get; [get({REPOSITORY!r}, name) for name in sys.argv[1:]]"
    names = [file.name for file in hub.folder.iterdir()]
    subprocess.run([sys.executable, "-c", f"import sys; {fetch}", *names], env=program.environment, check=True)
    hub.steps.clear()
    assert "is ready" in program.succeeds(*PULL, HF_HUB_OFFLINE="1")
    assert not hub.steps and list(Path(program.environment["HF_HOME"]).rglob("model.safetensors"))


def test_a_refused_token_is_named(program, hub):
    hub.faults["api"] = 401
    assert "Check the name" in program.fails(*PULL)
    message = program.fails(*PULL, HF_TOKEN="hf_madeup", HF_HUB_DISABLE_IMPLICIT_TOKEN="0")
    assert "refused your Hugging Face token" in message and "hf_madeup" not in message


def test_progress_only_rises_from_the_download_to_the_load(program):
    with spawned("--model", REPOSITORY, "--device", "cpu", env=program.environment) as editor:
        editor.start(capabilities={"window": {"workDoneProgress": True}}).ready("x = ‸")
        editor.wait_for(lambda message: "'kind': 'end'" in str(message))
    shown = [each["params"]["message"] for each in editor.messages if each.get("method") == "smol/status"]
    downloaded = [int(share) for share in re.findall(r"MB\), (\d+)%", "\n".join(shown))]
    bar = [each["value"]["percentage"] for each in editor.notifications("$/progress")[:-1]]
    for shares in (downloaded, bar):
        assert shares == sorted(shares) and len(set(shares)) > 1


def test_a_kept_download_needs_no_network_even_for_another_precision(program, hub):
    program.succeeds(*PULL, "--precision", "int8")
    hub.steps.clear()
    program.succeeds(*PULL, "--precision", "int8")
    assert "in float32" in program.succeeds(*PULL, "--precision", "float32")
    assert not hub.steps


def test_the_proxy_variable_is_honoured(program, hub, dead_address):
    program.succeeds(*PULL, HF_ENDPOINT=dead_address, HTTP_PROXY=hub.url)
    assert hub.targets and all(target.startswith(dead_address) for target in hub.targets)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_the_certificate_variable_is_honoured(program, hub, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Hub(hub.folder, tls) as private:
        message = program.fails(*PULL, HF_ENDPOINT=private.url)
        assert "CERTIFICATE_VERIFY_FAILED" in message and "SSL_CERT_FILE" in message
        assert "is ready" in program.succeeds(*PULL, HF_ENDPOINT=private.url, SSL_CERT_FILE=str(certificate))


def test_a_kill_during_the_download_leaves_nothing_behind(program, hub, home):
    hub.faults[WEIGHTS] = "stall"
    process = program.start(*PULL)
    assert hub.stalling.wait(60)
    process.kill()
    process.wait()
    assert list(home.rglob("*.incomplete"))
    hub.faults.clear()
    assert "is ready" in program.succeeds(*PULL)
    assert not list(home.rglob("*.incomplete"))


def test_two_starts_at_once_download_once(program, hub):
    hub.faults[WEIGHTS] = "stall"
    first = program.start(*PULL, HF_HUB_DOWNLOAD_TIMEOUT="60")
    assert hub.stalling.wait(60)
    second = program.start(*PULL)
    # Its first line of progress comes while it waits for the lock.
    assert "This happens once" in second.stderr.readline()
    hub.released.set()
    assert all("is ready" in process.communicate()[0] for process in (first, second))
    assert hub.steps.count(WEIGHTS) == 1
