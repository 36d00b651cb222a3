"""Invariant 11: text that is not permitted now is in no prompt, index, suggestion or new cache entry.

Each file holds a canary of its own, and the model writes out every canary that its prompt or its n-grams hold.
What is permitted is worked out here by hand, without the product's rules.
"""

import asyncio
import random
import re
from collections import Counter
from itertools import chain, count

import numpy as np
import pytest

from smol_lsp.inference.loading import loader
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.server.keystroke import idle_work, speculation
from smol_lsp.server.workspace import index
from support.scripted import ScriptedModel, evidence_text, readable
from support.stored import stored_texts

LINK, TARGET = "one/link.py", "one/private/a.py"
NAMES = ["one/main.py", "one/src/b.py", "one/local.py", TARGET, LINK, "one/.env.py", "two/main.py", "two/src/b.py"]
ON_DISK = {name: f"canary{9000 + number}z" for number, name in enumerate(NAMES) if name != LINK}
# Each pattern, and the names within a root that it matches.
PATTERNS = {"private/": {"private/a.py"}, "src/b.py": {"src/b.py"}, "local.py": {"local.py"}, "main.py": {"main.py"}}
STEPS = {
    "ask": 6,
    "ask_again": 8,
    "pause": 5,
    "wait_for_the_index": 3,
    "open": 4,
    "replace_a_canary": 2,
    "rename": 1,
    "close": 1,
    "toggle_root": 1,
    "configure": 1,
    "save_the_settings_file": 1,
    "write_an_ignore_file": 5,
}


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

    def generate(self, prompt, *others, evidence, **options):
        self.prefill(prompt.tokens, None)
        self.read[-1] += evidence_text(evidence)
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


class Session:
    def __init__(self, editor, model, folder, home, chance):
        self.editor, self.model, self.folder, self.home, self.chance = editor, model, folder, home, chance
        self.numbers, self.seen = count(), Counter()
        self.opened, self.stored, self.ignore_files, self.roots = {}, {}, {}, set()
        self.exclude, self.is_broken = {"start": self.some_patterns()}, False
        # The file in which an answer last came, which is the only one that may have idle work.
        self.last = None
        self.pauses = []

    def start(self):
        for folder in (self.folder / "one/.git", self.folder / "two/.git", self.home):
            folder.mkdir(parents=True)
        for name, canary in ON_DISK.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(canary)
        (self.folder / LINK).symlink_to(self.folder / TARGET)
        self.editor.start({"exclude": self.exclude["start"], "minConfidence": 0, "maxTokens": 400})
        self.editor.ready("‸", uri="untitled:start", language="lua")
        for _ in range(5):
            self.open()

    def open(self, canary=None):
        name = self.chance.choice(NAMES)
        self.opened[name] = canary or f"canary{next(self.numbers)}z"
        self.editor.open(self.text(name), uri=self.uri(name))

    def replace_a_canary(self):
        name = self.pick()
        self.opened[name] = f"canary{next(self.numbers)}z"
        self.editor.set_text(self.uri(name), self.text(name))

    def rename(self):
        name = self.pick()
        self.editor.close(self.uri(name))
        self.open(self.opened.pop(name))

    def close(self):
        if len(self.opened) > 1:
            name = self.pick()
            self.editor.close(self.uri(name))
            del self.opened[name]

    def toggle_root(self):
        root = self.chance.choice(["one", "two", "one/src"])
        self.editor.change_folders(**{"removed" if root in self.roots else "added": [self.folder / root]})
        self.roots ^= {root}

    def configure(self):
        self.exclude["live"] = self.some_patterns()
        self.editor.configure(exclude=self.exclude["live"])

    def save_the_settings_file(self):
        self.exclude["file"] = self.some_patterns()
        self.is_broken = not self.is_broken and self.chance.random() < 0.2
        written = self.home / "new.toml"
        written.write_text(f"exclude = {self.exclude['file']}\n" + "enabled = True\n" * self.is_broken)
        written.replace(self.home / "config.toml")
        self.editor.run(self.editor.server._configuration.read_file())

    def write_an_ignore_file(self):
        place = self.chance.choice(["one", "one", "two"]), self.chance.choice([".smolignore", ".gitignore"])
        self.ignore_files[place] = self.some_patterns()
        self.folder.joinpath(*place).write_text("\n".join(self.ignore_files[place]))

    def ask(self, name=None):
        editor, name = self.editor, name or self.pick()
        editor.uri, editor.text = self.uri(name), self.text(name)
        editor.cursor = len(editor.text)
        if key := self.chance.choice(["", "", "x", "q"]):
            editor.type(key)
        texts = editor.texts(invoked=self.chance.random() < 0.2)
        assert bool(texts) == self.may_read(name)
        assert canaries("".join(texts)) <= self.permitted_for(name)
        self.seen["quoted"] += len(canaries("".join(texts))) > 1
        self.seen["indexed"] += not canaries("".join(texts)).isdisjoint(ON_DISK.values())
        self.seen["refused"] += not texts
        self.last = name if texts else self.last
        self.check(name)
        editor.set_text(self.uri(name), self.text(name))

    def ask_again(self):
        self.ask(self.last if self.last in self.opened else None)

    def pause(self):
        async def end_the_pause(idle):
            while self.pauses:
                self.pauses.pop().set()
            await asyncio.gather(*filter(None, [idle._snapshot]), return_exceptions=True)

        self.editor.run(end_the_pause(self.editor.server._completer._idle_work))
        self.check(self.last)

    def wait_for_the_index(self):
        self.editor.call("smol/idle")

    def check(self, asked=None):
        """All that the model read, and all that was stored, since the last check."""
        self.editor.until_idle()
        stored = stored_texts(self.home)
        new = {key: text for key, text in stored.items() if self.stored.get(key) != text}
        assert canaries("".join([*self.model.read, *new.values()])) <= self.permitted_for(asked)
        self.seen.update(kind for (kind, _), text in new.items() if canaries(text))
        self.stored = stored
        self.model.read.clear()

    def permitted_for(self, name):
        if name not in self.opened or not self.may_read(name):
            return set()
        kin = (other for other in self.opened if self.project(other) == self.project(name))
        closed = (other for other in ON_DISK if self.project(other) == self.project(name) in self.roots)
        indexed = {ON_DISK[each] for each in filter(self.may_share, closed)}
        return indexed | {self.opened[each] for each in (name, *filter(self.may_share, kin))}

    def may_read(self, name):
        patterns = self.ignore_files.get((name[:3], ".smolignore"), [])
        # From one/src alone, none of the setting's patterns matches this file.
        if not (name == "one/src/b.py" and self.roots & {"one", "one/src"} == {"one/src"}):
            patterns = [*patterns, *chain(*self.exclude.values())]
        return not (self.is_broken or ".env" in name or self.is_named(name, patterns))

    def may_share(self, name):
        return self.may_read(name) and not self.is_named(name, self.ignore_files.get((name[:3], ".gitignore"), []))

    def is_named(self, name, patterns):
        return any((TARGET if name == LINK else name)[4:] in PATTERNS[pattern] for pattern in patterns)

    def project(self, name):
        return "one/src" if "one/src" in self.roots and name.startswith("one/src") else name[:3]

    def some_patterns(self):
        return self.chance.sample(list(PATTERNS), self.chance.choice([0, 0, 1]))

    def pick(self):
        return self.chance.choice(sorted(self.opened))

    def uri(self, name):
        return (self.folder / name).as_uri()

    def text(self, name):
        return f"client = connect(host)\nclient.login({self.opened[name]})\n{'# filler' * 30}\nclient."


@pytest.mark.parametrize("seed", range(4))
def test_a_canary_that_is_not_permitted_goes_nowhere(seed, editor, tmp_path, home, monkeypatch):
    model, chance = EchoingModel(), random.Random(seed)
    session = Session(editor, model, tmp_path, home, chance)
    monkeypatch.setattr(loader, "load", lambda *arguments: loader.Loaded(model, "Scripted."))
    monkeypatch.setattr(speculation, "_AFTER_SECONDS", 0)
    monkeypatch.setattr(index, "_GIVE_WAY_SECONDS", 0.001)
    # The session ends each pause itself, so that it can change permission first.
    monkeypatch.setattr(
        idle_work, "sleep", lambda _: session.pauses.append(asyncio.Event()) or session.pauses[-1].wait()
    )
    session.start()
    for step in chance.choices(list(STEPS), list(STEPS.values()), k=500):
        getattr(session, step)()
        session.check()
    exercised = "quoted", "indexed", "refused", "suggestions-v1", "snapshots-v1"
    assert all(session.seen[what] >= 5 for what in exercised), "too tame"
