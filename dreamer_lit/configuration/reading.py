"""Reads YAML and JSON as people save them, within limits."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from dreamer_lit.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 24
MAX_VALUES = 10_000  # with aliases expanded

EXPONENT = re.compile(r"^[-+]?(\d[\d_]*\.?[\d_]*|\.\d+)[eE][-+]?\d+$")
_DECIMAL = re.compile(r"^[-+]?\d[\d_]*$")


class _Loader(yaml.SafeLoader):
    """Takes 1e-4 and 1e5 as numbers, 010 as ten and dates as text; refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        # JSON writes an emoji as two escapes, which YAML reads as two broken characters.
        text = str(super().construct_scalar(node))
        return text.encode("utf-16", "surrogatepass").decode("utf-16")


def exponent_number(text: str) -> int | float:
    """1e5 as a whole number, so that it can count steps."""
    value = float(text.replace("_", ""))
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _float(loader: _Loader, node: yaml.ScalarNode) -> int | float:
    if EXPONENT.match(node.value):
        return exponent_number(node.value)
    return loader.construct_yaml_float(node)


def _int(loader: _Loader, node: yaml.ScalarNode) -> int:
    if _DECIMAL.match(node.value):
        return int(node.value.replace("_", ""))
    return loader.construct_yaml_int(node)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", EXPONENT, list("-+.0123456789"))
_Loader.add_constructor("tag:yaml.org,2002:float", _float)
_Loader.add_constructor("tag:yaml.org,2002:int", _int)
_Loader.add_constructor(
    "tag:yaml.org,2002:timestamp", yaml.SafeLoader.yaml_constructors["tag:yaml.org,2002:str"]
)


def parse_yaml(text: str, source: object) -> Any:
    if len(text) > MAX_BYTES:
        raise InputError(
            f"{source} is larger than {MAX_BYTES // 1024} KiB, the limit for a config."
        )
    try:
        check_limits(text, source)
        documents = [doc for doc in yaml.load_all(text, _Loader) if doc is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        hint += " It holds no-break spaces; use plain ones." if "\xa0" in text else ""
        raise InputError(f"{source}{line}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{source} is not YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise InputError(f"{source} holds {len(documents)} YAML documents. Keep one.")
    return documents[0] if documents else None


def check_limits(text: str, source: object) -> None:
    """Measure the document from its events, before anything is built from it."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # to (values, depth)
    opened: list[list[Any]] = []  # [anchor, total at its start, deepest level within]
    for event in yaml.parse(text, _Loader):
        depth = len(opened)
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = (MAX_VALUES + 1, 0)  # an alias to it from within never ends
            opened.append([event.anchor, total, depth + 1])
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, depth = opened.pop()
            anchors[anchor] = (total - start, depth - len(opened))
        elif isinstance(event, yaml.AliasEvent):
            values, inner = anchors.get(event.anchor, (1, 0))
            total, depth = total + values, depth + inner
        else:
            total += 1
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if depth > MAX_DEPTH:
            raise InputError(f"{source} nests deeper than {MAX_DEPTH} levels, the limit.")
        if total > MAX_VALUES:
            raise InputError(f"{source} holds more than {MAX_VALUES:,} values, the limit.")


def as_list(value: Any) -> list[Any]:
    """A setting that may be written as a list, as one entry, or not at all."""
    return value if isinstance(value, list) else [] if value is None else [value]


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1024} KiB, the limit for a config.")
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, which YAML forbids
    settings = parse_yaml(text, path)
    if settings is not None and not isinstance(settings, dict):
        raise InputError(f"{path} must hold a mapping, with lines such as `key: value`.")
    return settings or {}
