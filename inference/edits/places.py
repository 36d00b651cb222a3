"""The places that the user's last edits broke, those that they imply, and those that resemble them."""

from collections.abc import Iterator

from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits import arguments, constructors, members, renames, unbound
from smol_lsp.inference.edits.examples import Example, composed, examples_in, still_meant
from smol_lsp.inference.edits.project import Project
from smol_lsp.inference.edits.references import is_own_definition
from smol_lsp.inference.edits.resemblance import Rule, rules
from smol_lsp.inference.edits.search import Found
from smol_lsp.inference.edits.words import exchanged, split

_MOST_EXAMPLES = 16
# A change is given up after this many edits that have nothing to do with it.
_FOLLOWED = 8
# An unbound name is mended while its edit is one of these last few.
_MENDED = 4


class Places:
    def __init__(self, query: EditQuery, project: Project) -> None:
        self._query, self._project, files, edits = query, project, project.open, query.edits
        self.ages = {each: len(edits) - at for at, edit in enumerate(edits, 1) for each in examples_in(edit)}
        self._recent = still_meant(edits, {source: each.file.text for source, each in files.items()})[:_MOST_EXAMPLES]
        self._renames = renames.renames_in(list(self.ages), files)
        self._changes = [it for each in self._recent for it in arguments.changes_in(each, files[each.source])]
        # Parameters are often added one after another, with a look at something else between them.
        for last, whole in composed(list(self.ages)).items():
            if last in self._recent:
                self.ages[whole] = self.ages[last]
                self._changes += (it for it in arguments.changes_in(whole, files[last.source]) if it.is_signature)
        # A signature is followed for as long as its calls are being changed.
        called = {each.callee for each in self._changes}
        for older in (each for each in reversed(self.ages) if called and self.ages[each] >= _MOST_EXAMPLES // 2):
            calls = [] if older in self._recent else arguments.calls_at(older, files[older.source])[1]
            if any(each.is_signature and each.callee.text in called for each in calls):
                self._changes += arguments.changes_in(older, files[older.source])
        # Newest first. These may have several lines.
        self._whole = [Example(**vars(edit), is_whole=True) for edit in reversed(edits)]
        self.ages = {each: age for age, each in reversed(list(enumerate(self._whole)))} | self.ages

    def consequences(self) -> Iterator[Found]:
        """What the parse says must follow. The cursor's own file comes early, as closed ones cost time."""
        query, project = self._query, self._project
        followed = [each for each in self._renames if min(map(self.ages.__getitem__, each.examples)) < _FOLLOWED]
        renamed = [each for each in followed if any(map(is_own_definition, each.definitions))]
        # Where a definition was rewritten as well, its uses may need more than the new name.
        edits = ((each, query.edits[-1 - self.ages[example]]) for each in renamed for example in each.examples)
        certain = {each.new for each, edit in edits if renames.explain(renamed, edit)}
        # While a rename is under way, both of its spellings look unbound.
        busy = {spelling for each in followed if each.definitions for spelling in (each.old, each.new)}
        yield from unbound.mend(self._whole[:_MENDED], busy, query, project.own)
        yield from unbound.rewrites(query, project.own)
        lately = {word for each in self._whole[:_FOLLOWED] for word in split("\n".join(each.new))}
        alive = (each for each in self._whole if not lately.isdisjoint(_names_added(each)))
        added = [each for each in members.added_by(list(alive), project.open) if split(each.entry.key)[0] in lately]
        changes = [*self._changes, *filter(None, map(members.as_a_parameter, added))]
        distinct = {(each.callee, each.is_signature, each.item): each for each in changes}.values()
        for change in (each for each in self._changes if each.is_signature):
            yield from constructors.after_a_parameter(change)
        for member in added:
            yield from constructors.after_a_field(member)
        for file in renames.files_to_follow(followed, project):
            yield from renames.follow(followed, certain, file)
        for change in distinct:
            yield from arguments.follow(change, changes)
        for member in added:
            yield from members.follow(member)

    def resemblances(self) -> Iterator[Iterator[Found]]:
        """Those of each rule in turn. What the parse explains teaches these rules nothing."""
        searched = list(self._project.open.values())[: None if self._query.goes_elsewhere else 1]
        alike: dict[tuple[str, object], tuple[Rule, list[Example]]] = {}
        explained = arguments.of_one_function(self._changes)
        for example in (it for it in self._recent if it not in explained and not renames.explain(self._renames, it)):
            for kind, key, rule in rules(example):
                alike.setdefault((kind, key), (rule, []))[1].append(example)
        for (kind, _), (rule, taught) in alike.items():
            places = (Found(kind, file, edit, taught) for file in searched for edit in rule(file))
            yield (each for each in places if not renames.explain(self._renames, each.edit))


def _names_added(example: Example) -> Iterator[str]:
    return filter(str.isidentifier, exchanged(example.old, example.new)[1])
