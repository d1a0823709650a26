"""A digest of the code that a stage can reach, which comments and layout do not change."""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from uvr_nmt.locations import PACKAGE

Name = tuple[str, str]  # a module, and something defined in it
EVERYTHING, ON_IMPORT = "*", ""


@dataclass(frozen=True)
class Module:
    statements: dict[str, list[ast.stmt]]  # by the name that they define
    imports: dict[str, Name]


@cache
def code_digest(
    module: str, name: str, other_modules: tuple[str, ...] = (), package: Path = PACKAGE
) -> str:
    """Hash that definition, those modules, and all that they refer to in this package."""
    entries = [(module, name), *((other, EVERYTHING) for other in other_modules)]
    sources, seen, waiting = [], set(entries), list(entries)
    while waiting:
        source, names = _definition(package, waiting.pop())
        sources.append(source)
        waiting += names - seen
        seen |= names
    return hashlib.sha256("".join(sorted(sources)).encode()).hexdigest()


@cache
def _definition(package: Path, name: Name) -> tuple[str, frozenset[Name]]:
    where, what = name
    if _file(package, f"{where}.{what}") and what:  # `from package import module`
        return "", frozenset([(f"{where}.{what}", EVERYTHING)])
    if where == "uvr_nmt.pipeline.stage":  # how stages are declared changes no result
        return "", frozenset()
    module = _module(package, where)
    if what == EVERYTHING:
        return "", frozenset((where, each) for each in module.statements)
    if what in module.imports:
        return "", frozenset([module.imports[what]])
    statements = module.statements.get(what, [])
    nodes = (node for statement in statements for node in ast.walk(statement))
    used = {node.id for node in nodes if isinstance(node, ast.Name)} | {ON_IMPORT}
    known = used & (module.statements.keys() | module.imports.keys())
    return "".join(map(ast.unparse, statements)), frozenset((where, each) for each in known)


@cache
def _module(package: Path, name: str) -> Module:
    path = _file(package, name)
    assert path, name
    tree = ast.parse(path.read_bytes())
    imports: dict[str, Name] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("uvr_nmt"):
            imports |= {a.asname or a.name: (str(node.module), a.name) for a in node.names}
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node, clean=False) is not None :]
            if isinstance(node, ast.ClassDef):
                node.body = [each for each in node.body if not _is_for_scheduling(each)]
        elif name == "uvr_nmt.settings" and isinstance(node, ast.Call):
            _drop_description(node)
    statements = defaultdict(list)
    for statement in _one_name_each(tree.body):
        for defined in _defines(statement):
            statements[defined].append(statement)
    return Module(dict(statements), imports)


def _one_name_each(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Split each import, so that adding a name to it does not change the others' digests."""
    for statement in body:
        if isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [x], 0) for x in statement.names)
        else:
            yield statement


def _defines(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from ((alias.asname or alias.name).partition(".")[0] for alias in statement.names)
    else:
        # Anything but a plain assignment, such as an `if`, counts for all who use the module.
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
        nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        names = [node.id for node in nodes if isinstance(node.ctx, ast.Store)]
        yield from names if is_assignment and names else [ON_IMPORT]


def _is_for_scheduling(statement: ast.stmt) -> bool:
    """A stage's rule and estimates cannot change its result."""
    return any(name == "rule" or name.startswith("estimate_") for name in _defines(statement))


def _drop_description(call: ast.Call) -> None:
    """A setting's default can change a result, but its description and bounds cannot."""
    if ast.unparse(call.func) in ("setting", "required"):
        call.args, call.keywords = call.args[:-1], []


@cache
def _file(package: Path, module: str) -> Path | None:
    place = package.joinpath(*module.split(".")[1:])
    candidates = (place.with_name(place.name + ".py"), place / "__init__.py")
    # The folder is listed, because some file systems would find `Moses` under the name `moses`.
    return next((p for p in candidates if p.is_file() and p in p.parent.iterdir()), None)
