"""Digests of the code and the weights that a result depends on."""

import ast
import functools
import hashlib
import importlib.util
import itertools
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vlascope.digests import digest
from vlascope.errors import ConfigError
from vlascope.functions import NamedFunction
from vlascope.store.atomic import completed
from vlascope.store.receipts import sha256
from vlascope.store.walking import files_in
from vlascope.workflow import paths

_PARSER = sha256(Path(__file__)), sys.version


@functools.cache
def code_digest(*modules: str) -> str:
    """Covers these modules and what they import from their own packages or the working folder, less all comments."""
    packages = {"vlascope", *(module.partition(".")[0] for module in modules)}
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in sources and module.partition(".")[0] in packages and (path := _source_of(module)):
            sources[module], imported = _read(module, path)
            pending += imported
            if not module.startswith("vlascope."):
                # Importing it also runs the `__init__.py` of each package above it.
                pending += itertools.accumulate(module.split(".")[:-1], "{}.{}".format)
                packages |= {package for name in imported if _is_local(package := name.partition(".")[0])}
    return digest(sources)


def named_function(path: str) -> NamedFunction:
    return NamedFunction(path, code_digest(path.partition(":")[0]))


def users_function(path: str, where: str) -> NamedFunction:
    """`where` is its place in config."""
    try:
        NamedFunction(path).resolve()
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"{where}: {path} cannot be imported: {error}") from error
    return named_function(path)


def path_digest(path: Path, cache: Path) -> str:
    """Covers a file, or all that a folder holds outside its hidden folders."""
    if path.is_file():
        return files_digest(path.parent, [path.name], cache)
    return files_digest(path, [file.relative_to(path).as_posix() for file in files_in(path)], cache)


def files_digest(folder: Path, files: Sequence[str], cache: Path) -> str:
    """Covers the files' names and content. Tens of gigabytes are read again only when one was written to."""
    # The change time, unlike the modification time, cannot be put back by `cp -p` or rsync.
    seen = [(file, (status := (folder / file).stat()).st_size, status.st_ctime_ns) for file in files]
    return digest(
        _remembered(cache / f"{digest(folder, seen)}.json", lambda: {file: sha256(folder / file) for file in files})
    )


def _remembered(file: Path, compute: Callable[[], Any]) -> Any:
    if not file.is_file():
        with completed(file) as partial:
            partial.write_text(json.dumps(compute(), indent=1))
    return json.loads(file.read_text())


def _is_local(package: str) -> bool:
    return Path(f"{package}.py").is_file() or Path(package).is_dir()


def _source_of(module: str) -> Path | None:
    """Found without importing anything. None for a name that is not a module."""
    package, *parts = module.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        return Path(spec.origin) if spec and spec.origin and not parts else None
    stems = [Path(root, *parts) for root in spec.submodule_search_locations]
    candidates = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((path for path in candidates if path.is_file()), None)


@functools.cache
def _read(module: str, path: Path) -> tuple[str, list[str]]:
    """Every job plans again, and parsing would take most of that time."""
    source = path.read_bytes()
    key = digest(module, path.name, hashlib.sha256(source).hexdigest(), _PARSER)
    return _remembered(paths.CODE_DIGESTS / f"{key}.json", lambda: _parse(module, path, source))


def _parse(module: str, path: Path, source: bytes) -> tuple[str, list[str]]:
    """The digest of the module's code without its docstrings, and the names that it imports."""
    tree = ast.parse(source)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [part for part in node.body if not _is_docstring(part)]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imported += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return digest(ast.unparse(tree)), imported


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
