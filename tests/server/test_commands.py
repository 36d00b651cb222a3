import gzip
import io
import json
import os
import subprocess
import sys
from contextlib import closing
from importlib import metadata

import pytest

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.loading import loader
from smol_lsp.models.errors import describe
from smol_lsp.server.arguments import parse
from smol_lsp.server.cli import main
from smol_lsp.server.measure import ablation, typist
from smol_lsp.server.measure.tasks import auto_closers
from smol_lsp.server.settings.schema import SCHEMA
from smol_lsp.server.terminal import print_rows, printable
from support.editor import COMMAND
from support.scripted import ScriptedModel

SOURCE = "# café\ndef mean(values):\n\treturn sum()\n"


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel("values) / 2\n")
    monkeypatch.setattr(loader, "load", lambda *arguments: loader.Loaded(scripted, "Scripted."))
    return scripted


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("ends", [["\n"] * 3, ["\r\n"] * 3, ["\r"] * 3, ["\r\n", "\r", "\n"]])
def test_complete_reads_files_as_people_save_them(run, model, tmp_path, encoding, ends):
    path = tmp_path / "a b: é:12.py"
    path.write_bytes("".join(map(str.__add__, SOURCE.split("\n"), ends)).encode(encoding))
    assert run("complete", f"{path}:3:13") == (0, "values) / 2\n", "")
    assert model.prompt_text.endswith(SOURCE[:-2])


def test_complete_takes_the_lines_end_the_files_end_and_standard_input(run, model, tmp_path, monkeypatch):
    (tmp_path / "a:1").write_text("one\ntwo")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"piped\0\f")))
    for place, end in ((f"{tmp_path}/a:1", "two"), (f"{tmp_path}/a:1:1", "»one"), ("-", "piped\0\f")):
        assert run("complete", place)[0] == 0
        assert model.prompt_text.endswith(end)


@pytest.mark.parametrize(
    ("name", "content", "place", "said"),
    [
        ("a.py", None, "", "No such file"),
        ("a.py", SOURCE.encode("latin-1"), "", "not valid UTF-8 at line 1"),
        ("a.py", b"x = 1\n\xed\xa0\xbd", "", "not valid UTF-8 at line 2"),
        ("a.py", SOURCE.encode("utf-16-le"), "", "UTF-16 with no byte-order mark"),
        ("a.py", b"x\n", ":3", "the lines are 1 to 2"),
        ("a.py", b"x\n", ":1:0", "its columns are 1 to 2"),
        (".env", b"KEY=", "", "usually hold secrets"),
    ],
)
def test_complete_names_what_is_wrong(run, model, tmp_path, name, content, place, said):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, out, err = run("complete", f"{tmp_path / name}{place}")
    assert (status, out, model.prompts) == (1, "", []) and said in err


def test_complete_shows_the_prompt(run, model, tmp_path):
    path = tmp_path / "a.py"
    path.write_text("x = \nbelow\x1b\n")
    status, out, err = run("complete", f"{path}:1", "--show-prompt")
    assert (status, out) == (0, "values) / 2\n")
    assert f"--- suffix from {path.as_uri()}\nbelow\\x1b\n" in err and err.endswith("\nx = \n")
    parts = json.loads(run("complete", f"{path}:1", "--show-prompt", "--json")[1])["prompt"]
    assert "".join(part["text"] for part in parts) == model.prompt_text.replace("«", "").replace("»", "")


@pytest.mark.parametrize("command", ["complete", "eval"])
@pytest.mark.parametrize("folder", [".", "src", "src/private"])
def test_a_pattern_means_the_same_from_any_folder(run, model, tmp_path, monkeypatch, command, folder):
    (tmp_path / "src/private").mkdir(parents=True)
    (tmp_path / "src/private/a.py").write_text("x = 1")
    monkeypatch.chdir(tmp_path / folder)
    assert run(command, os.path.relpath(tmp_path / "src/private/a.py"), "--exclude", "src/private/")[0] == 1
    assert model.prompts == []


def test_a_broken_settings_file_stops_the_commands_that_read_source(run, model, tmp_path, home):
    home.mkdir()
    (home / "config.toml").write_text("enabled = True")
    (tmp_path / "a.py").write_text("x = 1")
    for command in ("complete", "eval", "bench"):
        status, _, err = run(command, tmp_path / "a.py")
        assert (status, model.prompts) == (1, []) and "line 1" in err
    assert (run("doctor")[0], run("cache", "clear")[0]) == (1, 0)


def test_model_output_cannot_act_as_escape_codes(run, model, tmp_path):
    (tmp_path / "a.py").write_text("x = ")
    model.script = "safe\x1b]0;title\x07\x9b2J\n"
    assert run("complete", tmp_path / "a.py")[1] == "safe\n"
    assert printable("a\x1b[2J\x9b\r\n\tb") == "a\\x1b[2J\\x9b\\x0d\n\tb"


def test_complete_json_and_the_cache_command(run, tiny_model, tmp_path):
    (tmp_path / "a.py").write_text("total = ")
    answer = json.loads(run("complete", tmp_path / "a.py", "--json", "--model", tiny_model)[1])
    assert set(answer) == {
        *("text", "replaces", "confidence", "reason", "model", "device", "precision"),
        *("promptTokens", "reusedTokens", "generatedTokens", "loadMs", "firstTokenMs", "totalMs"),
    }
    assert answer["text"] + "\n" == run("--model", tiny_model, "complete", tmp_path / "a.py")[1]
    with closing(DiskCache()) as cache:
        cache.store("key", [], [])
    before, after = (json.loads(run("cache", *action, "--json")[1]) for action in ([], ["clear"]))
    assert before["cacheBytes"] > after["cacheBytes"] == 0
    assert before["modelBytes"] == after["modelBytes"] > 0


def test_doctor_passes_without_a_gpu_and_names_a_runtime_clash(run, tiny_model, monkeypatch):
    status, out, _ = run("doctor", "--model", tiny_model)
    assert status == 0 and "problem" not in out and "Completion works." in out
    monkeypatch.setattr(metadata, "version", lambda name: "1.0")
    assert "overwrite each other" in run("doctor", "--model", tiny_model)[1]


def test_doctor_names_a_missing_cuda_library(run, tiny_model, monkeypatch):
    from smol_lsp.inference.runtime import providers

    monkeypatch.setattr(providers, "_require_cuda_driver", lambda: None)
    monkeypatch.setattr(providers.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(
        providers.onnxruntime, "preload_dlls", lambda: print("Failed to load libcublas.so.13: not found")
    )
    status, out, _ = run("doctor", "--model", tiny_model)
    assert status == 0 and "libcublas.so.13" in out and "`cuda` extra" in out


def test_doctor_fails_when_completion_does(run, tiny_model, home):
    home.write_text("a file stands in the way")
    status, out, _ = run("doctor", "--json", "--model", tiny_model)
    problems = [finding for finding in json.loads(out)["findings"] if finding["level"] == "problem"]
    assert status == 1 and [finding["check"] for finding in problems] == ["storage", "model"]
    assert all("SMOL_LSP_HOME" in finding["message"] for finding in problems)


def test_eval_scores_what_the_engine_suggests(run, model, tmp_path):
    truths = ["    return a\n", "    return a + b\n", "    raise\n", "\treturn a \n"]
    rows = [{"prompt": "def f(a, b):\n", "canonical_solution": truth, "suffix": ""} for truth in truths]
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    model.script = [("    return", 1.0), (" a\n", 0.2)]
    results = json.loads(run("eval", tmp_path / "t.jsonl.gz", "--json", "--min-confidence", "0.5")[1])["results"]
    off, gated = (row for row in results if row["language"] == "all")
    assert [off[key] for key in ("cursors", "exactMatch", "shown", "right", "charactersSaved")] == [4, 0.5, 1, 0.75, 24]
    assert off["editSimilarity"] == pytest.approx((1 + 8 / 12 + 1 / 8 + 1) / 4)
    assert [gated[key] for key in ("exactMatch", "right", "charactersSaved")] == [0, 0.75, 18]


def test_eval_is_seeded_and_never_shows_the_model_the_answer(run, model, tmp_path):
    (tmp_path / "a.py").write_text("".join(f"call_{n}(first, [{n}])  # end_{n}\n" for n in range(9)))
    (tmp_path / ".env.py").write_text("canary = 1\n")
    runs = []
    for seed in (1, 1, 2):
        run("eval", tmp_path, "--cursors", 20, "--seed", seed, "--mode", "both", "--details", tmp_path / "d")
        runs.append([json.loads(line) for line in (tmp_path / "d").read_text().splitlines()])
    assert runs[0] == runs[1] != runs[2]
    assert {row["mode"] for row in runs[0]} == {"rest", "closers"}
    assert (runs[2][-1]["typed"] + runs[2][-1]["truth"]) not in model.prompt_text
    assert model.prompt_text.endswith(runs[2][-1]["typed"]) and "canary" not in str(runs)


@pytest.mark.parametrize(
    ("line", "closers"), [('f(g["a‸b"], h(c))', '"])'), ("f(a, ‸g(b),", ""), ("a‸, b)", ""), ("x = ‸f(a)", "")]
)
def test_the_closers_left_are_those_that_an_editor_would_have_inserted(line, closers):
    assert auto_closers(line.replace("‸", ""), line.index("‸"), "python") == closers


def test_eval_names_input_that_it_cannot_use(run, tmp_path):
    (tmp_path / "t.jsonl").write_text('\n{"prompt": ""}')
    assert "Line 2 of" in run("eval", tmp_path / "t.jsonl")[2]
    assert "No readable source file" in run("eval", tmp_path)[2]


def test_bench_types_through_the_real_server(run, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(typist, "REST_SECONDS", 0.001)
    (tmp_path / "a.py").write_text("x = 1\n" * 80)
    report = json.loads(run("bench", tmp_path, "--lines", 2, "--json", "--model", tiny_model)[1])
    assert [(row["scenario"], row["requests"]) for row in report["typing"]] == [
        ("forward", 11),
        ("mixed", 11),
        ("hurried", 11),
    ]
    assert report["typing"][0]["tokensReused"] > 0.5 and report["rates"][0]["decodeMs"] > 0


def test_the_libraries_telemetry_is_off_before_they_load(monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name)
    check = """
import importlib, os, pkgutil, sys
def audit(event, arguments):
    if event == "import" and arguments[0] in ("onnxruntime", "huggingface_hub"):
        print(arguments[0], os.environ.get("ORT_DISABLE_TELEMETRY"), os.environ.get("HF_HUB_DISABLE_TELEMETRY"))
sys.addaudithook(audit)
import smol_lsp.inference.runtime.providers, smol_lsp.models.sources.download
"""
    printed = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout
    assert set(printed.splitlines()) == {"onnxruntime 1 1", "huggingface_hub 1 1"}


@pytest.mark.real_model
def test_the_real_model_completes_from_the_command_line():
    text = "def mean(values):\n    return sum(val"
    done = subprocess.run([*COMMAND, "complete", "-", "--no-disk-cache"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "ues) / len(values)\n")


COMMANDS = ["complete", "playground", "serve", "stop", "pull", "models", "cache", "doctor", "eval", "bench"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_fits_a_screen_and_its_example_is_a_valid_command(capsys, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    (example,) = (line.partition(" < ")[0].split()[2:] for line in lines if line.startswith("Example: smol-lsp "))
    assert parse(example).command == (command or ["complete"])[0]


@pytest.mark.parametrize("command", [["--stdio"], ["complete", "-"], ["eval", "."], ["cache"], ["pull"]])
def test_every_setting_is_listed_and_taken_before_or_after_the_command(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help-settings"])
    listed = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("--")]
    flags = []
    for flag, value in listed:
        flags += [value] if flag.endswith(",") else [flag, value.split("|")[0].replace("VALUE", "1")]
    for arguments in ([*command, *flags], [*flags, "--verbose", *command]):
        assert SCHEMA.keys() <= vars(parse(arguments)).keys()
    assert parse(["--verbose", *command]).verbose and parse([*command, "--verbose"]).verbose


def test_a_usage_error_is_two_lines(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["eval", "--mode", "some"])
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_a_pipe_gets_a_tables_whole_headings(capsys):
    headings = [f"heading{number}" for number in range(20)]
    print_rows({heading: (heading, "{}") for heading in headings}, [dict.fromkeys(headings, "[b]1[/b]")])
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [headings, ["[b]1[/b]"] * 20]


def test_standard_input_can_stand_for_a_file(run, model, tmp_path, monkeypatch):
    for name in ("draft.lua", ".env"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x = ")))
        status, _, said = run("complete", "-", "--path", tmp_path / name)
    assert model.prompt_text.endswith("draft.lua\nx = ") and "»-- " in model.prompt_text
    assert status == 1 and "usually hold secrets" in said


@pytest.mark.parametrize("name", ["tasks.JSONL", "TASKS.JSONL.GZ"])
def test_a_task_files_ending_may_be_in_capitals(run, model, tmp_path, name):
    task = json.dumps({"prompt": "x = (", "canonical_solution": "values) / 2\n", "suffix": ""}).encode()
    (tmp_path / name).write_bytes(gzip.compress(task) if name.endswith("GZ") else task)
    assert json.loads(run("eval", tmp_path / name, "--json")[1])["results"][0]["exactMatch"] == 1


def test_a_missing_windows_library_is_named():
    error = ImportError("DLL load failed while importing onnxruntime_pybind11_state: Das Modul wurde nicht gefunden.")
    assert "Visual C++ Redistributable" in describe(error)


def test_complete_takes_a_file_that_is_larger_than_an_open_document_may_be(run, model, tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n" * (33 * 2**20 // 6) + "total = sum(")
    assert run("complete", tmp_path / "a.py") == (0, "values) / 2\n", "")
    assert model.prompt_text.endswith("x = 1\ntotal = sum(")


def test_a_disabled_language_is_refused_by_commands_too(run, model, tmp_path):
    (tmp_path / "a.py").write_text("total = sum(")
    assert "disabledLanguages" in run("complete", tmp_path / "a.py", "--disabled-languages", "python")[2]
    assert not model.prompts and run("complete", tmp_path / "a.py", "--no-enabled")[0] == 0


@pytest.mark.parametrize("arguments", [["--help-settings"], ["--help"], ["models", "--json"], ["models"], ["cache"]])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_gone_is_no_error(arguments, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=subprocess.PIPE).stderr == b""


@pytest.mark.parametrize("name", sorted(ablation.TECHNIQUES))
def test_each_technique_can_be_switched_off(run, tiny_model, tmp_path, name):
    (tmp_path / "a.py").write_text("def f(values):\n    return sum(values)\n")
    assert run("eval", tmp_path, "--cursors", 2, "--without", name, "--model", tiny_model)[0] == 0


def test_switching_a_technique_off_changes_the_prompt_and_only_meanwhile(run, model, tmp_path):
    (tmp_path / "a.py").write_text("first = 1\n" + "last = 2\n" * 9)
    for flags, has_suffix in [(["--without", "suffix"], False), ([], True)]:
        run("eval", tmp_path, "--cursors", 1, "--first-lines", 1, *flags)
        assert ("last" in model.prompt_text.partition("fim_middle")[0]) == has_suffix
