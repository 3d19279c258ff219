"""A function's code as plain data that is the same under every version of Python.

Bytecode changes with each version, and source does not. But a file may have been edited since it
was imported, so its source counts only if it compiles to the code that is in memory.
"""

import __future__

import ast
import inspect
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda
_WITHOUT_EFFECT = ("ctx", "kind", "type_comment", "type_params", "returns")


def syntax_of(code: CodeType) -> tuple[Any, ...] | None:
    """Its parameters and body, without comments and layout. None if the source is not at hand."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    for is_reread in (False, True):
        if is_reread:
            linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename))
        for compiled, definition in _definitions(source, flags):
            if compiled.co_name == code.co_name and _bytecode(compiled) == _bytecode(code):
                return _parameters(code), _plain(_body(definition))
    return None


@lru_cache(maxsize=32)
def _definitions(source: str, flags: int) -> list[tuple[CodeType, Definition]]:
    """Each function in a file or a notebook's cell, with what it compiles to."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they were shown at the import
            tree = ast.parse(source)
            # A notebook compiles one statement at a time, which can give other bytecode.
            units = [tree, *(ast.Module([statement], []) for statement in tree.body)]
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            modules = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
    except (SyntaxError, ValueError):
        return []
    by_line: dict[int, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first = [*getattr(node, "decorator_list", ()), node][0]
            by_line.setdefault(first.lineno, []).append(node)
    pairs = []
    for module in modules:
        for code in nested_code(module):
            nodes = [node for node in by_line.get(code.co_firstlineno, ()) if _gave(node, code)]
            if nodes:
                pairs.append((code, nodes[-1]))  # of nested lambdas, the innermost
    return pairs


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _gave(node: Definition, code: CodeType) -> bool:
    """For a definition on the code's first line, which several lambdas may share."""
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno, node.body.end_col_offset
    return code.co_name == "<lambda>" and any(
        start <= (line, column) < (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line is not None and column is not None
    )


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    """All that decides what the code does, and nothing about where it stands."""
    constants = [
        _bytecode(constant) if isinstance(constant, CodeType) else (type(constant), constant)
        for constant in code.co_consts
    ]
    names = code.co_names, code.co_varnames, code.co_freevars
    return code.co_code, code.co_exceptiontable, names, constants


def _parameters(code: CodeType) -> tuple[Any, ...]:
    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    count = code.co_argcount + code.co_kwonlyargcount + stars.bit_count()
    return code.co_varnames[:count], code.co_argcount, stars


def _body(definition: Definition) -> Any:
    if isinstance(definition, ast.FunctionDef) and ast.get_docstring(definition) is not None:
        return definition.body[1:]
    return definition.body


def _plain(node: Any) -> Any:
    """Empty fields are left out, since new versions of Python add some."""
    if isinstance(node, list):
        return tuple(map(_plain, node))
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions put empty text between the fields of an f-string.
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return "JoinedStr", _plain(parts)
    if not isinstance(node, ast.AST):
        return node
    fields = [
        (name, _plain(value))
        for name, value in sorted(ast.iter_fields(node))
        if value not in (None, []) and name not in _WITHOUT_EFFECT
    ]
    return type(node).__name__, *fields
