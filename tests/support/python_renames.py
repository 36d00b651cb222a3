"""Renames a local or a parameter in real Python files, with Python's own compiler as the judge."""

import ast
import keyword
import random
import symtable
import sysconfig
from pathlib import Path

from support.tabbing import Project

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
NEW_NAMES = ("q", "zz", "xs2", "renamed", "other_value")


def standard_library():
    folder = Path(sysconfig.get_path("stdlib"))
    paths = (path for pattern in ("*.py", "asyncio/*.py", "email/*.py", "http/*.py") for path in folder.glob(pattern))
    return sorted(path for path in paths if 4000 < path.stat().st_size < 100_000)


def attempt(seed, paths):
    """Gives what went wrong, or nothing."""
    rng = random.Random(seed)
    while not (places := first_definitions(text := (path := rng.choice(paths)).read_text("utf-8"))):
        pass
    line, column, old = rng.choice(places)
    new = rng.choice([name for name in NEW_NAMES if name not in names_in(ast.parse(text))])
    lines = text.split("\n")
    start = sum(len(each) + 1 for each in lines[: line - 1]) + len(lines[line - 1].encode()[:column].decode())
    result = Project({"module.py": text}).replace("module.py", start, start + len(old), new).take_all()["module.py"]
    fault = difference(text, result, old, new)
    return fault and f"{path.name}:{line}: {old} to {new}: {fault}"


def first_definitions(text):
    places = set()
    for function in (node for node in ast.walk(ast.parse(text)) if isinstance(node, FUNCTIONS)):
        own, first = list(own_nodes(function)), {}
        outer = {name for node in own if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        for node in own:
            if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
                name = node.arg if isinstance(node, ast.arg) else node.id
                first[name] = min(first.get(name, (float("inf"),)), (node.lineno, node.col_offset, name))
        places |= {place for name, place in first.items() if name not in outer and not keyword.issoftkeyword(name)}
    return sorted(places)


def own_nodes(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef, ast.Lambda, ast.comprehension)):
            yield child
            yield from own_nodes(child)


def names_in(tree):
    return {value for node in ast.walk(tree) for _, value in ast.iter_fields(node) if isinstance(value, str)}


def difference(text, result, old, new):
    """The trees differ only in that name, one variable has it, and every scope has the symbols that it had."""
    before, after = ast.parse(text), ast.parse(result)
    for node in ast.walk(after):
        for field, value in ast.iter_fields(node):
            if not isinstance(node, ast.Constant | ast.Attribute) and value in (new, [new]):
                setattr(node, field, old if value == new else [old])
            elif isinstance(node, ast.Nonlocal):
                node.names = [old if name == new else name for name in node.names]
    if ast.dump(before) != ast.dump(after):
        return "something else changed"
    was, now = (list(scopes(symtable.symtable(source, "module.py", "exec"))) for source in (text, result))
    if [symbols(each, old, new) for each in was] != [symbols(each, old, new) for each in now]:
        return "a use is bound elsewhere"
    owners = [each for each in now if new in each.get_identifiers() and each.lookup(new).is_local()]
    if len(owners) != 1:
        return f"{len(owners)} variables were renamed"
    return stale_keyword(ast.parse(result), old, new)


def scopes(table):
    yield table
    for child in table.get_children():
        yield from scopes(child)


def symbols(table, old, new):
    facts = ("is_parameter", "is_local", "is_global", "is_free", "is_assigned", "is_referenced")
    name = lambda symbol: old if symbol.get_name() == new else symbol.get_name()  # noqa: E731
    return sorted((name(symbol), [getattr(symbol, fact)() for fact in facts]) for symbol in table.get_symbols())


def stale_keyword(tree, old, new):
    """A top-level function's calls must pass the parameter by its new name, and no other's may."""
    functions = {node.name: node for node in tree.body if isinstance(node, FUNCTIONS)}
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if function := functions.get(getattr(call.func, "id", None)):
            is_renamed = new in [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]
            if (old if is_renamed else new) in [each.arg for each in call.keywords]:
                return f"the keyword on line {call.lineno} doesn't fit its function"
    return None
