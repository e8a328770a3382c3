"""A table of text cells for the terminal, CSV, Markdown and LaTeX. In each, a name from the data stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from malsift.runtime.text import guard_formula, printable

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass(frozen=True)
class TextTable:
    rows: Sequence[Sequence[str]]  # the header first
    left: int = 1  # this many columns are set to the left, and the others to the right

    def terminal(self) -> str:
        cells = [[printable(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.ljust] * self.left + [str.rjust] * len(widths)
        lines = (
            "   ".join(pad(cell, width) for cell, width, pad in zip(row, widths, pads, strict=False)) for row in cells
        )
        return "\n".join(f"  {line}".rstrip() for line in lines)

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([guard_formula(cell) for cell in row] for row in self.rows)
        return text.getvalue()

    def markdown(self) -> str:
        rows = [[re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", printable(cell)) for cell in row] for row in self.rows]
        rows.insert(1, ["---" if place < self.left else "---:" for place in range(len(rows[0]))])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def latex(self) -> str:
        rows = [
            " & ".join("".join(_LATEX.get(c, c) for c in printable(cell)) for cell in row) + r" \\" for row in self.rows
        ]
        layout = "l" * self.left + "r" * (len(self.rows[0]) - self.left)
        return "\n".join(
            [
                rf"\begin{{tabular}}{{{layout}}}",
                r"\hline",
                rows[0],
                r"\hline",
                *rows[1:],
                r"\hline",
                r"\end{tabular}",
                "",
            ]
        )
