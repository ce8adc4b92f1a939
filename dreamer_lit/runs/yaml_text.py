"""Reads YAML and JSON as people write them, within limits, and writes YAML that reads back."""

import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dreamer_lit.errors import InputError


class Limits(NamedTuple):
    kibibytes: int
    values: int
    depth: int


TYPED = Limits(256, 10_000, 24)
SAVED = Limits(16_384, 200_000, 64)  # a run's config joins every file and flag, with all defaults
_SAVED_START = re.compile(rb"^(\xef\xbb\xbf)?format_version: ", re.MULTILINE)
EXPONENT = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d+)[eE][-+]?\d+$")
_DECIMAL = re.compile(r"[-+]?\d[\d_]*$")


class _Loader(yaml.SafeLoader):
    """Takes 1e-4 and 1e5 as numbers, 010 as ten, and dates and 12:30 as text."""

    def __init__(self, text: str | bytes, limits: Limits) -> None:
        super().__init__(text)
        self.limits, self.depth, self.values, self.characters = limits, 0, 0, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        self.depth += 1
        self._count(None, self.depth)
        node: Any = super().compose_node(parent, index)
        if is_alias and node.end_mark is None:
            raise ValueError(f"holds more than {self.limits.values:,} values, the limit")
        self._count(node, self.depth, expand=is_alias)
        self.depth -= 1
        return node

    def _count(self, node: Any, depth: int, expand: bool = False) -> None:
        self.values += node is not None
        if depth > self.limits.depth:
            raise ValueError(f"nests deeper than {self.limits.depth} levels, the limit")
        if self.values > self.limits.values:
            raise ValueError(f"holds more than {self.limits.values:,} values, the limit")
        if isinstance(node, yaml.ScalarNode):
            self.characters += len(node.value)
            _require_size(self.characters, self.limits)
        elif expand:
            for entry in node.value:
                for inner in entry if isinstance(entry, tuple) else (entry,):
                    self._count(inner, depth + 1, expand)

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":  # JSON may be indented with tabs
            self.forward()
            super().scan_to_next_token()

    def construct_document(self, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            node.value = [pair for pair in node.value if not _is_bare_heading(*pair)]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if (name := self.construct_object(key)) in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(name)
        return super().construct_mapping(node, deep)

    def construct_text(self, node: Any) -> str:
        # JSON writes an emoji as two escapes, which YAML reads as two broken characters.
        return self.construct_yaml_str(node).encode("utf-16", "surrogatepass").decode("utf-16")

    def construct_number(self, node: Any) -> Any:
        if ":" in node.value:
            return node.value
        if _DECIMAL.match(node.value):
            return int(node.value.replace("_", ""))
        if EXPONENT.match(node.value):  # a whole number stays whole, so that it can count steps
            number = float(node.value.replace("_", ""))
            return int(number) if number.is_integer() and abs(number) < 2**63 else number
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


def _is_bare_heading(key: Any, value: Any) -> bool:
    """A key whose lines are all commented out says nothing. To say null, write it."""
    return key.start_mark.column == 0 and value.tag.endswith(":null") and value.value == ""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, items: Any) -> Any:
        is_flat = not any(isinstance(item, dict | list | str) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat or None)


for _kind in (_Loader, _Dumper):  # the dumper then quotes text that looks like such a number
    _kind.add_implicit_resolver("tag:yaml.org,2002:float", EXPONENT, list("-+.0123456789"))
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)
for _tag in ("str", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)
_Dumper.add_representer(list, _Dumper.represent_list)


def _require_size(size: int, limits: Limits) -> None:
    if size > 1024 * limits.kibibytes:
        raise ValueError(f"is larger than {limits.kibibytes:,} KiB, the limit for a config")


@lru_cache(maxsize=64)
def _documents(text: str | bytes, limits: Limits) -> list[Any]:
    """A run reads its presets and its own config several times as it starts."""
    _require_size(len(text), limits)
    documents = yaml.load_all(text, lambda stream: _Loader(stream, limits))  # type: ignore[arg-type]
    return [document for document in documents if document is not None]


def parse_yaml(text: str | bytes, source: object, limits: Limits = TYPED) -> Any:
    try:
        first, *others = deepcopy(_documents(text, limits)) or [None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        hint += " It holds no-break spaces; use plain ones." if "\\xa0" in ascii(text) else ""
        raise InputError(f"{source}{line}: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source}, at byte {error.position}: this is not UTF-8 text.") from None
    except ValueError as error:
        raise InputError(f"{source} {error}.") from None
    if others:
        raise InputError(f"{source} holds {1 + len(others)} YAML documents. Keep one.")
    return first


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(1024 * SAVED.kibibytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    settings = parse_yaml(content, path, SAVED if _SAVED_START.search(content) else TYPED)
    if settings is not None and not isinstance(settings, dict):
        raise InputError(f"{path} must hold a mapping, with lines such as `key: value`.")
    return settings or {}


def dump_yaml(value: Any, **style: Any) -> str:
    return str(yaml.dump(value, None, _Dumper, sort_keys=False, **style))


def as_list(value: Any) -> list[Any]:
    """A setting that may be written as a list, as one entry, or not at all."""
    return value if isinstance(value, list) else [] if value is None else [value]
