"""What a module defines, read from its source so that none of it runs."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

Definition = ast.ClassDef | ast.FunctionDef
MOST_NAMES = 2000  # followed from one, so that a search through a large package ends soon


def source_of(module: str) -> Path | None:
    """Finding a submodule the usual way would import its parents."""
    top, *inner = module.split(".")
    with suppress(ImportError, ValueError, KeyError):
        spec = find_spec(top)
        for part in inner:
            places = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(part, list(places)) if places else None
        if spec and spec.origin and spec.origin.endswith(".py"):
            return Path(spec.origin).resolve()
    return None


def is_installed(path: Path) -> bool:
    """Whether it came with Python or a package, and so is not the user's own."""
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


class Module:
    """Attributes:
    aliases: Each name that it imports or assigns, as a full dotted name.
    imports: Whatever it imports, by full name.
    """

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path, self.tree = name, path, ast.parse(path.read_bytes())
        self.definitions: dict[str, Definition] = {}
        self.aliases: dict[str, str] = {}
        self.imports: list[str] = []
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for node in ast.walk(self.tree):
            if isinstance(node, Definition):
                self.definitions.setdefault(node.name, node)
            elif isinstance(node, ast.Import):
                self.imports += [each.name for each in node.names]
                for each in node.names:
                    top = each.name.partition(".")[0]
                    self.aliases[each.asname or top] = each.name if each.asname else top
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                home = resolve_name("." * node.level + (node.module or ""), package)
                self.imports += [home, *(f"{home}.{each.name}" for each in node.names)]
                self.aliases |= {x.asname or x.name: f"{home}.{x.name}" for x in node.names}
        for node in self.tree.body:
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute):
                self.aliases[ast.unparse(node.targets[0])] = self.full_name(node.value)

    @classmethod
    def find(cls, name: str) -> "Module | None":
        if name.partition(".")[0] not in sys.stdlib_module_names and (path := source_of(name)):
            with suppress(SyntaxError, ValueError, OSError, ImportError):
                return cls(name, path)
        return None

    def full_name(self, node: ast.expr) -> str:
        first, dot, rest = ast.unparse(node).partition("[")[0].partition(".")
        return self.aliases.get(first, f"{self.name}.{first}") + dot + rest

    def leads(self, name: str) -> list[str]:
        """What one of its names stands for: its bases, or all that its function's body names."""
        node = self.definitions.get(name)
        if isinstance(node, ast.ClassDef):
            return [self.full_name(base) for base in node.bases]
        if node:
            named = (x for x in ast.walk(node) if isinstance(x, ast.Name | ast.Attribute))
            return [self.full_name(each) for each in named]
        starred = [each.removesuffix("*") + name for each in self.imports if each.endswith(".*")]
        return [self.aliases[name]] if name in self.aliases else starred

    def calls(self, prefix: str) -> bool:
        called = (ast.unparse(x.func) for x in ast.walk(self.tree) if isinstance(x, ast.Call))
        return any(name.rpartition(".")[2].startswith(prefix) for name in called)


class Reader:
    """Follows names through sources, up to the packages in `known`, which it leaves unread."""

    def __init__(self, known: tuple[str, ...]) -> None:
        self.known, self._modules = known, dict[str, Module | None]()

    def module(self, name: str) -> Module | None:
        if name not in self._modules:
            is_known = name.partition(".")[0] in self.known
            self._modules[name] = None if is_known else Module.find(name)
        return self._modules[name]

    def _home(self, name: str) -> tuple[Module | None, str]:
        parts = name.split(".")
        for length in range(len(parts) - 1, 0, -1):
            if module := self.module(".".join(parts[:length])):
                return module, parts[length]
        return None, ""

    def reached(self, name: str) -> Iterator[tuple[str, Module | None, Definition | None]]:
        """The name and all that it leads to, nearest first, with any module and definition."""
        names = [name]
        for each in names:
            module, own = self._home(each)
            yield each, module, module.definitions.get(own) if module else None
            if module and len(names) < MOST_NAMES:
                names += [lead for lead in dict.fromkeys(module.leads(own)) if lead not in names]

    def imported(self, name: str) -> Iterator[Module]:
        """A module, and those of its package or of the user's that importing it would run."""
        names = [name, *(name.rsplit(".", cut)[0] for cut in range(1, name.count(".") + 1))]
        for each in names:
            module, is_inner = self.module(each), each.split(".")[0] == name.split(".")[0]
            if module and (is_inner or not is_installed(module.path)):
                yield module
                names += [inner for inner in dict.fromkeys(module.imports) if inner not in names]
