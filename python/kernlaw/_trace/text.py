"""Writes the recorded steps as a formula."""

import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from .graph import CONDITIONS, REDUCTIONS, Node, Read, beneath
from .parameters import RESERVED, Parameter
from .values import Value, digits

_WIDTH = 110
_LONGEST = 16  # Steps and operands in one statement, give or take
_BINDING = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6} | dict.fromkeys(CONDITIONS[:6], 4)
_NOT, _NEGATION, _ATOM = 3, 7, 8


def identifier(wanted: str, otherwise: str) -> str:
    name = re.sub(r"\W", "_", wanted, flags=re.ASCII).strip("_")
    return name if name.isidentifier() else otherwise


def _statements(results: Sequence[Node]) -> list[Node]:
    """The steps that get a statement: those that are shared, broadcast or long, and nested reductions."""
    nodes = beneath(results)
    uses = Counter(results)
    chosen = set(results)
    for node in reversed(nodes):
        for operand in node.operands:
            # A condition cannot be named, so it is written out for each use.
            uses[operand] += uses[node] if node.op in CONDITIONS else 1
    length: dict[Node, int] = {}
    reduces: dict[Node, bool] = {}
    for node in nodes:
        inner = [x for x in node.operands if x.reads and x.op not in CONDITIONS]
        for x in inner:
            is_broadcast = len(x.axes) < len(node.axes + node.reduced) and (reduces[x] or length[x] > 3)
            if uses[x] > 1 or is_broadcast or (node.reduced and reduces[x]):
                # A sum must see its product, for what matrix units may do to one.
                is_product = node.reduced and x.op == "*" and uses[x] == 1
                chosen.update([y for y in x.operands if reduces[y]] if is_product else [x])
        if inner and not node.reduced and sum(length[x] for x in node.operands if x not in chosen) > _LONGEST:
            chosen.add(max(inner, key=lambda x: 0 if x in chosen else length[x]))
        inline = [x for x in node.operands if x not in chosen]
        length[node] = 1 + len(node.reads) - len(inline) + sum(length[x] for x in inline)
        reduces[node] = node.op in REDUCTIONS or any(reduces[x] for x in inline)
    return [node for node in nodes if node in chosen and node.reads and node.op not in CONDITIONS]


class _Writer:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.axes = {axis for one in parameters for axis in one.shape if axis is not None}
        self.taken = {*RESERVED, *self.axes}
        self.parameters = {one.name: one for one in parameters}
        self.spelling = {one.name: self.fresh(identifier(one.name, "x")) for one in parameters}
        self.unit = self.fresh("one")
        self.names: dict[Node, str] = {}

    def fresh(self, wanted: str) -> str:
        candidates = itertools.chain([wanted], (f"{wanted}{n}" for n in itertools.count(2)))
        name = next(one for one in candidates if one not in self.taken)
        self.taken.add(name)
        return name

    def declared(self, name: str, shape: Sequence[str | None]) -> str:
        return f"{name}[{', '.join(axis or self.unit for axis in shape)}]"

    def parameter(self, one: Parameter) -> str:
        name = self.spelling[one.name]
        text = self.declared(name, one.shape) if one.kind == "tensor" else f"{name}: {one.kind}"
        text += ": float32" if one.is_float32 else ""
        text += f" in [{_number(one.range[0])}, {_number(one.range[1])}]" if one.range else ""
        return text + ("" if one.besides is None else f" or {_number(one.besides)}")

    def bind(self, axes: Sequence[str], outer: Sequence[str] = ()) -> tuple[list[str], str]:
        """An index for each axis that hides none of `outer`, and how they are declared."""
        indices: list[str] = []
        for axis in axes:
            seconds = (name for n in itertools.count(2) if (name := f"{axis}{n}") not in self.taken)
            free = (name for name in itertools.chain([axis], seconds) if name not in (*outer, *indices))
            indices.append(next(free))
        pairs = zip(indices, axes, strict=True)
        return indices, ", ".join(axis if index == axis else f"{index} in {axis}" for index, axis in pairs)

    def operand(self, read: Read, loops: Sequence[str], binding: int = 0) -> str:
        indices = [loops[loop] for loop in read.loops]
        if read.node in self.names:
            return self.names[read.node] + (f"[{', '.join(indices)}]" if indices else "")
        text, own = self.expression(read.node, indices)
        return f"({text})" if own < binding else text

    def leaf(self, node: Node, indices: Sequence[str]) -> str:
        if node.op == "tensor":
            rest = iter(indices)
            cell = ["0" if axis is None else next(rest) for axis in self.parameters[node.text].shape]
            return f"{self.spelling[node.text]}[{', '.join(cell)}]"
        if node.op in ("scalar", "flag"):
            return self.spelling[node.text]
        if node.op == "position":
            return indices[0]
        if node.op == "size":
            return f"size({node.text})"
        return _number(float(node.text)) if node.op == "number" else node.op

    def expression(self, node: Node, indices: Sequence[str]) -> tuple[str, int]:
        """Its text, and how tightly that binds."""
        op, reads = node.op, node.reads
        if not reads:
            return self.leaf(node, indices), _NEGATION if node.text.startswith("-") else _ATOM
        if node.reduced:
            inner, declared = self.bind(node.reduced, indices)
            return f"{op}({declared}: {self.operand(reads[0], [*indices, *inner])})", _ATOM
        if op in _BINDING:
            own = _BINDING[op]
            left, right = self.operand(reads[0], indices, own), self.operand(reads[1], indices, own + 1)
            return f"{left} {op} {right}", own
        if op == "neg":
            return "-" + self.operand(reads[0], indices, _ATOM), _NEGATION
        if op == "not":
            return "not " + self.operand(reads[0], indices, _ATOM), _NOT
        return f"{op}({', '.join(self.operand(read, indices) for read in reads)})", _ATOM

    def step(self, node: Node, name: str) -> str:
        indices, declared = self.bind(node.axes)
        text = self.expression(node, indices)[0]
        self.names[node] = name
        return _statement(f"{name}[{declared}]" if indices else name, text)

    def result(self, result: Value, name: str) -> str:
        indices, declared = self.bind([axis or self.unit for axis in result.shape])
        return _statement(f"{name}[{declared}]", self.operand(result.read(range(result.rank)), indices))


def _number(number: float) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{number:g}" if float(f"{number:g}") == number else digits(number))


def _wrapped(start: str, text: str) -> str:
    # A line breaks only before an operator, or after a comma that is outside square brackets.
    glued = re.sub(r"\[[^]]*\]|(?<!,) (?![-+*/] )", lambda m: m[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    wrapper.initial_indent, wrapper.subsequent_indent = start, " " * min(len(start), 32)
    return wrapper.fill(glued).replace("\0", " ")


def _statement(left: str, right: str) -> str:
    line = f"    {left} = {right}"
    return line if len(line) <= _WIDTH else _wrapped(f"    {left} = (", right + ")")


def formula(
    name: str, parameters: Sequence[Parameter], results: Sequence[Value], hints: Mapping[Node, str]
) -> str:
    writer = _Writer(parameters)
    outs = [writer.fresh("out" if len(results) == 1 else f"out{n + 1}") for n in range(len(results))]
    roots = [result.node for result in results]
    read = {operand for node in beneath(roots) for operand in node.operands}
    lines = []
    if any(None in shape for shape in [*(one.shape for one in parameters), *(one.shape for one in results)]):
        lines.append(f"    axis {writer.unit} = 1")
    for node in _statements(roots):
        if node in read or roots.count(node) > 1:
            lines.append(writer.step(node, writer.fresh(identifier(hints.get(node, ""), "t"))))
    lines += map(writer.result, results, outs)
    declared = ", ".join(writer.declared(out, one.shape) for out, one in zip(outs, results, strict=True))
    inputs = ", ".join(map(writer.parameter, parameters))
    # Only an open bracket lets a line go on, so the results stay beside the last parameter.
    ending = f") -> {declared}:".replace(" ", "\0")
    return "\n".join([_wrapped(f"operation {name}(", inputs + ending), *lines]) + "\n"
