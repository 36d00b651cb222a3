"""Invariant 11: text that is not permitted now is in no prompt, suggestion or new cache entry.

Each file holds a canary of its own, and the model writes out every canary that its prompt holds. What is permitted is
worked out here by hand, without the product's rules.
"""

import asyncio
import re
import shutil
from collections import Counter
from contextlib import ExitStack
from itertools import chain, count

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from smol_lsp.inference.loading import loader
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.server.keystroke import completer, idle_work
from support.editor import folders, in_process
from support.scripted import ScriptedModel, readable
from support.stored import stored_texts

LINK, TARGET = "one/link.py", "one/private/a.py"
NAMES = ["one/main.py", "one/src/b.py", "one/local.py", TARGET, LINK, "one/.env.py", "two/main.py", "two/src/b.py"]
# Each pattern, and the names within a root that it matches.
PATTERNS = {"private/": {"private/a.py"}, "src/b.py": {"src/b.py"}, "local.py": {"local.py"}, "main.py": {"main.py"}}
SOME_PATTERNS = st.lists(st.sampled_from(list(PATTERNS)), max_size=1)
ANY = st.integers(0, 20)


def canaries(text):
    return set(re.findall(r"canary\d+z", text))


class EchoingModel(ScriptedModel):
    """It has a cache, and is slow enough for its KV rows to be worth saving, so all idle work runs."""

    speed = Speed([1, 640], [0.001, 0.4])
    cache = property(lambda self: self)

    def __init__(self):
        super().__init__()
        self.read = []
        self.held = ()

    def generate(self, prompt, *others, **options):
        self.prefill(prompt.tokens, None)
        self.script = "_".join(["x", *sorted(canaries(self.read[-1]))]) + "\n"
        return super().generate(prompt, *others, **options)

    def prefill(self, tokens, cancel):
        self.read.append(readable(tokens))
        self.held = tokens

    def reusable(self, tokens):
        return len(tokens) if tokens == self.held else 0

    def export(self, tokens):
        return np.zeros(1)

    def restore(self, tokens, rows):
        self.prefill(tokens, None)

    def release(self, head):
        self.held = ()


def test_a_canary_that_is_not_permitted_goes_nowhere(tmp_path, home, monkeypatch):
    model, numbers, seen = EchoingModel(), count(), Counter()
    monkeypatch.setattr(loader, "load", lambda *arguments: loader.Loaded(model, "Scripted."))
    monkeypatch.setattr(completer, "_AUTOMATIC_DECODE_SECONDS", 600)
    monkeypatch.setattr(completer, "_SPECULATE_AFTER_SECONDS", 0)
    # The machine ends the pause itself, so that it can change permission first.
    pauses = []
    monkeypatch.setattr(idle_work, "sleep", lambda seconds: pauses.append(asyncio.Event()) or pauses[-1].wait())

    async def end_the_pause(idle):
        while pauses:
            pauses.pop().set()
        await asyncio.gather(*filter(None, [idle._snapshot]), return_exceptions=True)

    class Session(RuleBasedStateMachine):
        @initialize(first=st.lists(st.sampled_from(NAMES), min_size=3, max_size=5, unique=True), start=SOME_PATTERNS)
        def start(self, first, start):
            for folder in (tmp_path / "one", tmp_path / "two", home):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            for root in ("one", "two"):
                (tmp_path / root / ".git").mkdir()
            (tmp_path / LINK).symlink_to(tmp_path / TARGET)
            self.opened, self.stored, self.roots = {}, {}, set()
            self.exclude, self.is_broken = {"start": start, "live": []}, False
            self.ignore_files, self.last = {}, None
            pauses.clear()
            self.stack = ExitStack()
            self.editor = self.stack.enter_context(in_process())
            self.editor.start({"exclude": start, "minConfidence": 0, "maxTokens": 400}, workspaceFolders=folders())
            self.editor.ready("‸", uri="untitled:start", language="lua")
            for name in first:
                self.open(name)

        def teardown(self):
            self.stack.close()

        @rule(name=st.sampled_from(NAMES))
        def open(self, name):
            self.opened[name] = f"canary{next(numbers)}z"
            self.editor.open(self.text(name), uri=self.uri(name))
            self.check()

        @rule(which=ANY)
        def replace_a_canary(self, which):
            name = self.pick(which)
            self.opened[name] = f"canary{next(numbers)}z"
            self.editor.set_text(self.uri(name), self.text(name))
            self.check()

        @rule(which=ANY, new=st.sampled_from(NAMES))
        def rename(self, which, new):
            old = self.pick(which)
            self.editor.close(self.uri(old))
            self.opened[new] = self.opened.pop(old)
            self.editor.open(self.text(new), uri=self.uri(new))
            self.check()

        @rule(which=ANY)
        def close(self, which):
            if len(self.opened) > 1:
                name = self.pick(which)
                self.editor.close(self.uri(name))
                del self.opened[name]
            self.check()

        @rule(root=st.sampled_from(["one", "two", "one/src"]))
        def toggle_root(self, root):
            self.editor.change_folders(**{"removed" if root in self.roots else "added": [tmp_path / root]})
            self.roots ^= {root}
            self.check()

        @rule(patterns=SOME_PATTERNS)
        def configure(self, patterns):
            self.exclude["live"] = patterns
            self.editor.configure(exclude=patterns)
            self.check()

        @rule(patterns=SOME_PATTERNS, is_broken=st.sampled_from([False, False, True]))
        def save_the_settings_file(self, patterns, is_broken):
            self.exclude["file"], self.is_broken = patterns, is_broken
            (home / "config.toml").write_text(f"exclude = {patterns}\n" + "enabled = True\n" * is_broken)
            self.editor.run(self.editor.server._configuration.read_file())
            self.check()

        @rule(
            root=st.sampled_from(["one", "two"]),
            file=st.sampled_from([".smolignore", ".gitignore"]),
            patterns=SOME_PATTERNS,
        )
        def write_an_ignore_file(self, root, file, patterns):
            self.ignore_files[root, file] = patterns
            (tmp_path / root / file).write_text("\n".join(patterns))
            self.check()

        @rule(which=ANY, key=st.sampled_from(["", "x", "q"]), invoked=st.booleans())
        def type_and_ask(self, which, key, invoked):
            name = self.pick(which)
            editor = self.editor
            editor.uri, editor.text = self.uri(name), self.text(name)
            editor.cursor = len(editor.text)
            if key:
                editor.type(key)
            texts = editor.texts(invoked)
            assert bool(texts) == self.may_read(name)
            assert canaries("".join(texts)) <= self.permitted_for(name)
            seen["quoted"] += len(canaries("".join(texts))) > 1
            seen["refused"] += not texts
            self.check(name)
            editor.set_text(self.uri(name), self.text(name))
            self.last = name if texts else self.last

        @rule()
        def pause(self):
            self.editor.run(end_the_pause(self.editor.server._completer._idle_work))
            self.check(self.last)

        def check(self, asked=None):
            """All that the model read, and all that was stored, since the last check."""
            self.editor.until_idle()
            stored = stored_texts(home)
            new = {key: text for key, text in stored.items() if self.stored.get(key) != text}
            assert canaries("".join([*model.read, *new.values()])) <= self.permitted_for(asked)
            seen.update(kind for (kind, _), text in new.items() if canaries(text))
            self.stored = stored
            model.read.clear()

        def permitted_for(self, name):
            if name not in self.opened or not self.may_read(name):
                return set()
            others = (
                other for other in self.opened if self.may_share(other) and self.project(other) == self.project(name)
            )
            return {self.opened[each] for each in (name, *others)}

        def may_read(self, name):
            patterns = [*chain(*self.exclude.values()), *self.ignore_files.get((name[:3], ".smolignore"), [])]
            if "one/src" in self.roots and "one" not in self.roots and name == "one/src/b.py":
                # The only folder around it is one/src, from which the setting's anchored pattern doesn't match.
                patterns = self.ignore_files.get(("one", ".smolignore"), [])
            return not (self.is_broken or ".env" in name or self.is_named(name, patterns))

        def may_share(self, name):
            return self.may_read(name) and not self.is_named(name, self.ignore_files.get((name[:3], ".gitignore"), []))

        def is_named(self, name, patterns):
            return any((TARGET if name == LINK else name)[4:] in PATTERNS[pattern] for pattern in patterns)

        def project(self, name):
            return "one/src" if "one/src" in self.roots and name.startswith("one/src") else name[:3]

        def pick(self, which):
            return sorted(self.opened)[which % len(self.opened)]

        def uri(self, name):
            return (tmp_path / name).as_uri()

        def text(self, name):
            return f"client = connect(host)\nclient.login({self.opened[name]})\n{'# filler' * 30}\nclient."

    run_state_machine_as_test(
        Session, settings=settings(max_examples=60, stateful_step_count=40, phases=[Phase.generate])
    )
    assert all(seen[what] >= 10 for what in ("quoted", "refused", "suggestions-v1", "snapshots-v1")), seen
