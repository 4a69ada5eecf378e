"""Finding a shape's columns among the names in a header, a JSON object or a Parquet schema."""

import argparse
from collections.abc import Sequence

from streamsort.errors import StreamsortError
from streamsort.formats.shapes import Column, Shape, plain_name

Positions = dict[str, tuple[int, ...]]


class LayoutError(StreamsortError):
    """The survey puts the file's name in front of the message."""


def given_fields(shape: Shape, options: argparse.Namespace) -> dict[str, list[str]]:
    """The names or positions that the `--NAME-field` options give, by column."""
    given = {c.name: getattr(options, f"{c.name}_field".replace("-", "_")) for c in shape.columns}
    return {name: [f] if isinstance(f, str) else f for name, f in given.items() if f}


def column_called(name: str, shape: Shape) -> Column | None:
    return shape.by_plain_name.get(plain_name(name))


def locate(names: Sequence[str], shape: Shape, options: argparse.Namespace) -> Positions:
    """Where the columns are, as far as the options and the names say."""
    found: Positions = {}
    for name, fields in given_fields(shape, options).items():
        positions = [_position(field, names) for field in fields]
        if None in positions and shape.keeps(name):
            field = fields[positions.index(None)]
            raise LayoutError(f"--{name}-field {field} is not a column; {_listed(names)}")
        if None not in positions:
            found[name] = tuple(position for position in positions if position is not None)
    taken = {position for positions in found.values() for position in positions}
    free = {position: name for position, name in enumerate(names) if position not in taken}
    for column in shape.columns:
        called = [at for at, name in free.items() if column_called(name, shape) == column]
        called = [at for at in called if plain_name(names[at]) == plain_name(column.name)] or called
        if column.name in found or not called:
            continue
        if len(called) > 1 and column.kept:
            choices = " or ".join(f"{names[at]!r} ({at + 1})" for at in called)
            raise LayoutError(f"the {column.name} could be {choices}: give --{column.name}-field")
        found[column.name] = (called[0],)
    return found


def missing(found: Positions, shape: Shape) -> list[str]:
    return [c.name for c in shape.columns if c.required and c.kept and c.name not in found]


def require(found: Positions, shape: Shape, names: Sequence[str]) -> Positions:
    """The columns to read, provided that none which the job needs is missing."""
    if absent := missing(found, shape):
        needed = sum(column.required and column.kept for column in shape.columns)
        advice = f"give {field_options(absent)}"
        if len(names) < needed and not any(names):
            advice = f"{needed} columns are needed, separated by tabs or by --delimiter"
        raise LayoutError(f"no {_joined(absent, 'or')} column: {advice}; {_listed(names)}")
    return {name: positions for name, positions in found.items() if shape.keeps(name)}


def field_options(columns: Sequence[str]) -> str:
    return _joined([f"--{name}-field" for name in columns], "and")


def by_name(
    names: Sequence[str], shape: Shape, options: argparse.Namespace
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """For formats whose fields are fetched by name: the names that hold each column."""
    found = require(locate(names, shape, options), shape, names)
    return tuple((name, tuple(names[at] for at in ats)) for name, ats in found.items())


def _position(field: str, names: Sequence[str]) -> int | None:
    if field.isdecimal():
        return int(field) - 1 if 0 < int(field) <= len(names) else None
    if field in names:
        return names.index(field)
    plain = list(map(plain_name, names))
    return plain.index(plain_name(field)) if plain_name(field) in filter(None, plain) else None


def _joined(words: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _listed(names: Sequence[str]) -> str:
    if not any(names):
        return f"it has no header and {len(names)} column{'s' * (len(names) != 1)}"
    shown = ", ".join(repr(name[:30]) for name in names[:30])
    return f"its columns are {shown}{', ...' * (len(names) > 30)}"
