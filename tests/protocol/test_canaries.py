"""Invariant 11: text that is not permitted now is in no prompt, index, suggestion or file on disk.

Each file holds a canary of its own, and the model writes out every canary that its prompt or its n-grams hold.
What is permitted is worked out here by hand, without the product's rules.
"""

import gc
import random
import re
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, count
from types import FunctionType, ModuleType

import pytest

from smol_lsp.inference.loading import loader
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.server.history import history
from smol_lsp.server.index import index
from smol_lsp.server.keystroke import completer
from smol_lsp.server.window import Shared
from support.editor import PATIENCE_SECONDS, in_process
from support.scripted import ScriptedModel, evidence_text, readable
from support.stored import stored_texts, text_on_disk

LINK, TARGET = "one/link.py", "one/private/a.py"
NAMES = ["one/main.py", "one/src/b.py", "one/local.py", TARGET, LINK, "one/.env.py", "two/main.py", "two/src/b.py"]
NAMES += ["one/pass.Ab3dEf6hIj9kL/a.py"]
# Where git writes a commit message, and the work tree that it is for: a clone, a submodule and a bare clone's worktree.
GIT_FOLDERS = {"one/.git": "one", "one/.git/modules/two": "two", "bare.git/worktrees/one": "one"}
ON_DISK = {name: f"canary{9000 + number}z" for number, name in enumerate(NAMES) if name != LINK}
# Each pattern, and the names within a root that it matches.
PATTERNS = {"private/": {"private/a.py"}, "src/b.py": {"src/b.py"}, "local.py": {"local.py"}, "main.py": {"main.py"}}
STEPS = {
    "ask": 6,
    "ask_again": 8,
    "change_during_a_request": 2,
    "change_during_idle_work": 2,
    "write_a_commit_message": 3,
    "delete_a_canary": 2,
    "wait_for_the_index": 3,
    "open": 4,
    "replace_a_canary": 2,
    "rename": 1,
    "close": 1,
    "toggle_root": 2,
    "configure": 2,
    "save_the_settings_file": 1,
    "write_an_ignore_file": 5,
    "switch_window": 6,
}


def canaries(text):
    return set(re.findall(r"canary\d+z", text))


def strings_held_by(root):
    seen, waiting = set(), [root]
    while waiting:
        if id(held := waiting.pop()) not in seen and not isinstance(held, (type, ModuleType, FunctionType)):
            seen.add(id(held))
            waiting += gc.get_referents(held)
            yield held if isinstance(held, str) else ""


class EchoingModel(ScriptedModel):
    """It has a cache, and a prefill is slow enough to be left to idle time, so all idle work runs."""

    speed = Speed([1, 640], [0.001, 0.4])
    cache = property(lambda self: self)

    def __init__(self):
        super().__init__()
        self.read, self.held, self.idle_prefills = [], (), 0
        # The next request, or the next idle work, stops after reading its prompt.
        self.stops_in, self.has_stopped, self.may_go_on = None, threading.Event(), threading.Event()

    def generate(self, prompt, *others, evidence, is_idle_work=False):
        self.read.append(readable(prompt.tokens) + evidence_text(evidence))
        self.held = prompt.tokens
        self.script = " ".join(["x", *sorted(canaries(self.read[-1]))]) + "\n"
        if self.stops_in == ("idle work" if is_idle_work else "a request"):
            self.stops_in = None
            self.has_stopped.set()
            assert self.may_go_on.wait(PATIENCE_SECONDS)
        return super().generate(prompt, *others, is_idle_work)

    def prefill(self, tokens, cancel, keeps_chunks):
        cancel.check()
        self.read.append(readable(tokens))
        self.held = tokens
        self.idle_prefills += 1

    def reusable(self, tokens):
        return len(tokens) if tokens == self.held else 0

    def release(self, head):
        self.held = ()


@dataclass(eq=False)
class Window:
    editor: object
    exclude: dict
    opened: dict = field(default_factory=dict)
    roots: set = field(default_factory=set)
    next_edits: bool = True
    last: str | None = None
    # The canaries that each open file has lost, which the diff in a changed line may show.
    deleted: dict = field(default_factory=lambda: defaultdict(set))


class Session:
    """It acts in one window at a time. They open the same files, each with its own unsaved text and its own rules."""

    def __init__(self, editors, model, folder, home, rng):
        self.model, self.folder, self.home, self.rng = model, folder, home, rng
        self.numbers, self.seen = count(), Counter()
        self.stored, self.ignore_files, self.excluded_by_file, self.is_broken = {}, {}, [], False
        # The canaries that stand in a password's line, and the window and the file that each was stored from.
        self.secrets, self.stored_from = set(), defaultdict(set)
        # Whether an ignore file has changed, with no word to the server.
        self.is_unannounced = False
        self.windows = [Window(editor, {"start": self.some_patterns()}) for editor in editors]
        self.window = self.windows[0]

    def __getattr__(self, name):
        return getattr(self.window, name)

    def switch_window(self):
        self.window = self.rng.choice(self.windows)

    def start(self):
        for folder in (*GIT_FOLDERS, "two/.git"):
            (self.folder / folder).mkdir(parents=True)
            (self.folder / folder / "HEAD").write_text("ref: refs/heads/main")
        (self.folder / "one/.git/modules/two/config").write_text("[core]\nworktree = ../../../../two\n")
        (self.folder / "bare.git/worktrees/one/gitdir").write_text(f"{self.folder}/one/.git\n")
        self.home.mkdir()
        for name, canary in ON_DISK.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(canary)
        (self.folder / LINK).symlink_to(self.folder / TARGET)
        for window in self.windows:
            self.window = window
            self.editor.start({"exclude": self.exclude["start"], "minConfidence": 0, "maxTokens": 400})
            self.editor.ready("‸", uri="untitled:start", language="lua")
            self.toggle_root("one")
            for _ in range(5):
                self.open()

    def new_canary(self):
        canary = f"canary{next(self.numbers)}z"
        self.secrets |= {canary} if self.rng.random() < 0.15 else set()
        return canary

    def open(self, canary=None):
        name = self.rng.choice(NAMES)
        self.opened[name] = canary or self.new_canary()
        self.deleted.pop(name, None)
        self.editor.open(self.text(name), uri=self.uri(name))

    def replace_a_canary(self):
        name = self.pick()
        self.deleted[name].add(self.opened[name])
        self.opened[name] = self.new_canary()
        self.editor.set_text(self.uri(name), self.text(name))

    def delete_a_canary(self):
        name = self.go_to(self.pick())
        start = self.editor.text.index(deleted := self.opened[name])
        self.editor.edit(start, start + len(deleted), "")
        self.deleted[name].add(deleted)
        self.editor.why()
        kept = canaries(" ".join(strings_held_by(self.editor.server.documents.history)))
        is_on = self.next_edits and not self.is_broken
        assert deleted in kept if is_on else not kept
        self.seen["kept" if is_on else "not kept"] += 1
        self.opened[name] = self.new_canary()
        self.editor.set_text(self.uri(name), self.text(name))
        self.check(name)

    def write_a_commit_message(self):
        git_folder, tree = self.rng.choice(sorted(GIT_FOLDERS.items()))
        names = [name for name in ON_DISK if name.startswith(tree)]
        old, new = self.rng.choice([("a/", "b/"), ("", ""), ("c/", "i/")])
        listed = "".join(f"#\tmodified:   {name[4:]}\n" for name in names)
        diff = "".join(f"diff --git {old}{name[4:]} {new}{name[4:]}\n@@\n+{ON_DISK[name]}\n" for name in names)
        diff *= self.rng.random() < 0.7
        uri = self.uri(f"{git_folder}/COMMIT_EDITMSG")
        self.editor.open(f"‸\n# Changes:\n{listed}{diff}", uri=uri, language="gitcommit")
        self.editor.texts(invoked=True)
        self.editor.until_idle()
        self.editor.close(uri)
        read, shared = "".join(self.model.read), [name for name in names if self.may_share(name)]
        assert canaries(read) <= {ON_DISK[name] for name in shared}
        assert not any(name[4:] in read for name in names if name not in shared)
        self.seen[f"a diff with the prefix {old!r}"] += bool(canaries(read))
        self.model.read.clear()

    def change_during_a_request(self):
        self.change_during("a request", self.write_an_ignore_file)

    def change_during_idle_work(self):
        self.change_during("idle work", self.configure)

    def change_during(self, work, change):
        if self.may_read(name := self.go_to(self.pick())):
            self.model.has_stopped.clear()
            self.model.may_go_on.clear()
            self.model.stops_in = work
            request = self.editor.start_asking(invoked=True)
            assert self.model.has_stopped.wait(PATIENCE_SECONDS)
            self.check_now(name)
            change()
            self.editor.why()
            self.model.may_go_on.set()
            answer = str(self.editor.reply(request))
            assert work == "idle work" or canaries(answer) <= self.permitted_for(name)
            self.check(name)

    def rename(self):
        name = self.pick()
        self.editor.close(self.uri(name))
        self.open(self.opened.pop(name))

    def close(self):
        if len(self.opened) > 1:
            name = self.pick()
            self.editor.close(self.uri(name))
            del self.opened[name]

    def toggle_root(self, root=None):
        root = root or self.rng.choice(["one", "two", "one/src"])
        self.editor.change_folders(**{"removed" if root in self.roots else "added": [self.folder / root]})
        self.window.roots ^= {root}

    def configure(self):
        self.exclude["live"] = self.some_patterns()
        self.window.next_edits = self.rng.random() < 0.6
        self.editor.configure(exclude=self.exclude["live"], nextEdits=self.next_edits)

    def save_the_settings_file(self):
        self.excluded_by_file = self.some_patterns()
        self.is_broken = not self.is_broken and self.rng.random() < 0.2
        written = self.home / "new.toml"
        written.write_text(f"exclude = {self.excluded_by_file}\n" + "enabled = True\n" * self.is_broken)
        written.replace(self.home / "config.toml")
        for editor in (window.editor for window in self.windows):
            editor.run(editor.server._configuration.read_file())

    def write_an_ignore_file(self):
        place = self.rng.choice(["one", "one", "two"]), self.rng.choice([".smolignore", ".gitignore"])
        self.ignore_files[place] = self.some_patterns()
        self.folder.joinpath(*place).write_text("\n".join(self.ignore_files[place]))
        self.is_unannounced = self.rng.random() < 0.5
        if not self.is_unannounced:
            event = {"uri": self.uri("/".join(place)), "type": 2}
            self.editor.notify("workspace/didChangeWatchedFiles", {"changes": [event]})

    def go_to(self, name):
        self.editor.uri, self.editor.text = self.uri(name), self.text(name)
        self.editor.cursor = len(self.editor.text)
        return name

    def ask(self, name=None):
        editor, name = self.editor, self.go_to(name or self.pick())
        if key := self.rng.choice(["", "", "x", "q"]):
            editor.type(key)
        texts = editor.texts(invoked=self.rng.random() < 0.2)
        assert bool(texts) == self.may_read(name)
        assert canaries("".join(texts)) <= self.permitted_for(name)
        self.seen["quoted"] += len(canaries("".join(texts))) > 1
        self.seen["indexed"] += not canaries("".join(texts)).isdisjoint(ON_DISK.values())
        self.seen["refused"] += not texts
        self.window.last = name if texts else self.last
        self.check(name)
        editor.set_text(self.uri(name), self.text(name))

    def ask_again(self):
        self.ask(self.last if self.last in self.opened else None)

    def wait_for_the_index(self):
        self.editor.call("smol/idle")

    def check(self, asked=None):
        self.editor.until_idle()
        self.check_now(asked)
        on_disk = canaries(text_on_disk(self.home))
        assert on_disk <= self.stored_from.keys()
        if not (self.is_broken or self.is_unannounced):
            assert all(any(self.is_shared_by(*each) for each in self.stored_from[canary]) for canary in on_disk)

    def is_shared_by(self, window, name):
        acting, self.window = self.window, window
        may_share, self.window = self.may_share(name), acting
        return may_share

    def check_now(self, asked):
        """All that the model read, and all that was stored, since the last check."""
        assert canaries("".join(self.model.read)) <= self.permitted_for(asked)
        self.model.read.clear()
        stored = stored_texts()
        new = canaries("".join(text for key, text in stored.items() if self.stored.get(key) != text))
        if new:
            assert self.may_share(asked) and self.project(asked) in self.roots
            assert new <= (self.permitted_for(asked) & set(self.opened.values())) - self.secrets
        for name in (name for name, canary in self.opened.items() if canary in new):
            self.stored_from[self.opened[name]].add((self.window, name))
        self.seen.update(stored=bool(new), removed=bool(self.stored.keys() - stored.keys()))
        self.stored = stored

    def permitted_for(self, name):
        if name not in self.opened or not self.may_read(name):
            return set()
        harmless = (other for other, canary in self.opened.items() if canary not in self.secrets)
        kin = (other for other in harmless if self.project(other) == self.project(name))
        closed = (other for other in ON_DISK if self.project(other) == self.project(name) in self.roots)
        indexed = {ON_DISK[each] for each in filter(self.may_share, closed)}
        related = (it for it in self.opened if self.project(it) == self.project(name) and self.may_share(it))
        deleted = {each for it in (name, *related) for each in self.deleted[it] if self.next_edits} - self.secrets
        return indexed | deleted | {self.opened[each] for each in (name, *filter(self.may_share, kin))}

    def may_read(self, name):
        patterns = self.ignore_files.get((name[:3], ".smolignore"), [])
        # From one/src alone, none of the setting's patterns matches this file.
        if not (name == "one/src/b.py" and self.roots & {"one", "one/src"} == {"one/src"}):
            patterns = [*patterns, *self.excluded_by_file, *chain(*self.exclude.values())]
        return not (self.is_broken or ".env" in name or "pass." in name or self.is_named(name, patterns))

    def may_share(self, name):
        return self.may_read(name) and not self.is_named(name, self.ignore_files.get((name[:3], ".gitignore"), []))

    def is_named(self, name, patterns):
        return any((TARGET if name == LINK else name)[4:] in PATTERNS[pattern] for pattern in patterns)

    def project(self, name):
        return "one/src" if "one/src" in self.roots and name.startswith("one/src") else name[:3]

    def some_patterns(self):
        return self.rng.sample(list(PATTERNS), self.rng.choice([0, 0, 1]))

    def pick(self):
        return self.rng.choice(sorted(self.opened))

    def uri(self, name):
        return (self.folder / name).as_uri()

    def text(self, name):
        canary = self.opened[name]
        line = f"client.password = '{canary}'" if canary in self.secrets else f"client.login({canary})"
        return f"client = connect(host)\n{line}\n{'# filler' * 30}\nclient."


@pytest.fixture
def editors(request, no_time_limits):
    shared = Shared()
    with ExitStack() as stack:
        yield [stack.enter_context(in_process(shared=shared)) for _ in range(request.param)]
    shared.workers.close()


@pytest.mark.parametrize(("seed", "editors"), [(0, 1), (5, 1), (7, 2), (3, 3), (6, 3)], indirect=["editors"])
def test_a_canary_that_is_not_permitted_goes_nowhere(seed, editors, tmp_path, home, monkeypatch):
    model, rng = EchoingModel(), random.Random(seed)
    session = Session(editors, model, tmp_path, home, rng)
    monkeypatch.setattr(loader, "load", lambda *arguments: loader.Loaded(model, "Scripted."))
    monkeypatch.setattr(completer, "_SPECULATE_AFTER_SECONDS", 0)
    monkeypatch.setattr(index, "_GIVE_WAY_SECONDS", 0.001)
    monkeypatch.setattr(history, "_BURST_SECONDS", 0)
    session.start()
    for step in rng.choices(list(STEPS), list(STEPS.values()), k=560):
        getattr(session, step)()
        session.check()
    assert model.idle_prefills > 50
    assert len(session.seen) == 10 and min(session.seen.values()) >= 2, "too tame"
