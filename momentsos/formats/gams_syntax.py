"""The statements of a scalar GAMS model, as trees."""

import re
from functools import cache

from lark import Lark, Token, Tree, v_args

from momentsos.errors import InputError
from momentsos.files.text import UNSIGNED
from momentsos.formats.syntax import (
    ARITHMETIC,
    Arithmetic,
    Node,
    Operation,
    line_of,
    parse_file,
    power_node,
    require_no_constraint_left_out,
)

_KINDS = "free|positive|nonnegative|negative|binary|integer|sos1|sos2|semicont|semiint"
_NOT_SCALAR = "sets?|singleton|alias|parameters?|scalars?|table|acronyms?|loop|if|while|for|repeat"
_KEYWORD = rf"({_KINDS}|{_NOT_SCALAR}|variables?|equations?|models?|options?|display|solve)\b"
_TEXT = r"\x22[^\x22\n]*\x22|'[^'\n]*'"
_UNQUOTED_TEXT = rf"(?!(({_KINDS})\s+)?(variables?|equations)\s)[^\s,;\/(.=\x22'][^,;\/=\n]*"
_GRAMMAR = rf"""
start: (_statement? ";")* (solve ";" REST? | NOT_SCALAR)
_statement: variables | equations | definition | assignment | model | option | display
variables: KIND? _VARIABLES (ENTRY ","?)+
equations: _EQUATIONS (ENTRY ","?)+
definition: NAME ".." sum RELATION sum
assignment: NAME "." NAME "=" (sum | INFINITY)
model: _MODEL ENTRY "/" (NAME ","?)+ "/"
option: _OPTION (setting ","?)+
setting: NAME ("=" WORD)?
display: _DISPLAY (NAME | TEXT | "." | ",")+
solve: _SOLVE NAME (_USING WORD SENSE NAME | SENSE NAME _USING WORD)

?power: atom | power "**" exponent -> exponentiate
?exponent: atom | _MINUS atom -> negate
{ARITHMETIC}
// Most of a large file is terms like 2.5*x*y, which are parsed much faster as one token.
%extend product: MONOMIAL -> monomial
MONOMIAL.2: /{UNSIGNED}(\*[a-z][a-z0-9_]*\b(?!\s*(\*\*|[(\[{{])))+/i
_MINUS: "-"
_TIMES: "*"
_OPEN: /[(\[{{]/
_CLOSE: /[)\]}}]/
KIND.2: /({_KINDS})\b/i
NOT_SCALAR.2: /({_NOT_SCALAR})\b/i
_VARIABLES.2: /variables?\b/i
_EQUATIONS.2: /equations?\b/i
_MODEL.2: /models?\b/i
_OPTION.2: /options?\b/i
_DISPLAY.2: /display\b/i
_SOLVE.2: /solve\b/i
_USING.2: /using\b/i
SENSE.2: /(min|max)(imi[sz]ing)?\b/i
INFINITY.2: /([+-][ \t]*)?inf\b/i
RELATION.2: /=[a-z]=/i
ENTRY: /(?!{_KEYWORD})[a-z][a-z0-9_]*([ \t]+({_TEXT}|{_UNQUOTED_TEXT}))?/i
TEXT: /{_TEXT}/
WORD: /[\w%.+-]+/
NAME: /(?!{_KEYWORD})[a-z][a-z0-9_]*/i
REST.-1: /[\s\S]+/
"""
_HINTS = {
    r"[(\[]": "indexed models are not supported; write a scalar one with GAMS Convert, "
    "or have SCIP write generic names",
    r"\$": "conditions are not supported",
    "/": "set a variable's data with .lo and .up",
}
_HARMLESS = re.compile(
    r"\$\s*((on|off)(listing|digit|empty|symxref|symlist|uellist|uelxref|upper|dollar|margin)\s*)+"
    r"|\$\s*(s?title|label|hidden|eject)\b.*"
    # GAMS Convert's hook for a file named on the command line, of which there is none here.
    r"|\$\s*if\s+not\s+'%gams\.u1%'\s*==\s*''\s.*"
    # SCIP's way to say that integers have no default upper bound, as they have none here.
    r"|\$\s*if\s+gamsversion\s+\d+\s+option\s+intvarup\s*=\s*0\s*;"
)
_LAST_COLUMN = re.compile(r"\$\s*maxcol\s+([0-9]{1,9})")
_IF_SET = re.compile(r"\$\s*if\s+(not\s+)?set\s+(\w+)\s+(.*)")
_SET = re.compile(r"\$\s*set(?:global|local)?\s+(\w+)\s+(\w+)")


def statements(text: str) -> tuple[list[Tree[Token]], dict[str, str]]:
    """The statements up to the solve, and the values that $set gives, in lower case."""
    require_no_constraint_left_out(text, "*")
    code, settings = _without_directives(text)
    *found, last = parse_file(_parser(), code, "a solve statement and its ;", _HINTS).children
    if isinstance(last, Tree):
        return [*found, last], settings
    if again := re.search(r"(?im)(^|[;,(])[ \t]*solve\b", last):
        line = line_of(last) + last.count("\n", 0, again.end())
        raise InputError(f"line {line}: a second solve statement; a file must hold one problem")
    return found, settings


def _without_directives(text: str) -> tuple[str, dict[str, str]]:
    """Blank the comments and the lines that start with $, so that line numbers stay."""
    lines, in_comment = text.split("\n"), False
    settings: dict[str, str] = {}
    last_column = len(text)
    for number, line in enumerate(lines):
        if in_comment or line.startswith(("*", "$")):
            lines[number], directive = "", line.lower().strip()
            if re.match(r"\$\s*(on|off)text\b", directive):
                in_comment = "ontext" in directive[:12]
            elif in_comment or line[0] == "*":
                continue
            elif margin := _LAST_COLUMN.fullmatch(directive):
                last_column = int(margin[1])
            elif not _follow(directive, settings):
                raise InputError(f"line {number + 1}: {line.strip()[:60]!r} is not supported")
        elif line[last_column:].strip():
            raise InputError(
                f"line {number + 1}: GAMS ignores the text past $maxCol {last_column}; "
                "break the line, or remove $maxCol"
            )
    return "\n".join(lines), settings


def _follow(directive: str, settings: dict[str, str]) -> bool:
    """Carry out a directive, and say whether it is one that leaves the model as it is written."""
    if condition := _IF_SET.fullmatch(directive):
        if (condition[2] in settings) == bool(condition[1]):
            return True
        directive = condition[3]
    if setting := _SET.fullmatch(directive):
        settings[setting[1]] = setting[2]
    return bool(setting or _HARMLESS.fullmatch(directive))


@v_args(inline=True)
class _Builder(Arithmetic):
    def monomial(self, term: Token) -> Node:
        line, (digits, *names) = line_of(term), term.split("*")
        node = Node(Operation.NUMBER, line, (), digits)
        for name in names:
            node = Node(Operation.PRODUCT, line, (node, Node(Operation.VARIABLE, line, (), name)))
        return node

    def call(self, name: Token, *arguments: Node) -> Node:
        match name.lower(), arguments:
            case "sqr", [base]:
                return power_node(base, Node(Operation.NUMBER, line_of(name), (), "2"))
            case "power", [base, exponent]:
                return power_node(base, exponent)
            case "sqr" | "power", _:
                raise InputError(f"line {name.line}: {name} has the wrong number of arguments")
        raise InputError(f"line {name.line}: not a polynomial: {name}(...)")


def _refuse_statement(word: Token) -> Token:
    raise InputError(
        f"line {word.line}: {word} statements are not supported; "
        "write a scalar model with GAMS Convert"
    )


@cache
def _parser() -> Lark:
    callbacks = {"NOT_SCALAR": _refuse_statement}
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder(), lexer_callbacks=callbacks)
