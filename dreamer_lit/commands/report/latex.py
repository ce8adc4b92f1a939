"""scores.tex: a tabular for each chain, which needs no package."""

import re
from collections.abc import Sequence

from dreamer_lit.commands.report.headline import Headline, defined
from dreamer_lit.metrics.intervals import Estimate
from dreamer_lit.terminal import number

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"'": r"\textquotesingle{}", '"': r'\texttt{"}'}
)


def as_text(name: str) -> str:
    """In braces, or a leading [ or * would belong to the line break before it."""
    plain = "".join(sign if sign.isprintable() else " " for sign in name).translate(_ESCAPES)
    return "{" + re.sub("-(?=-)", "-{}", plain) + "}"


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return "--"
    value, low, high, _ = estimate
    if low is None or high is None:
        return f"${_number(value)}$"
    return rf"${_number(value)}$ {{\scriptsize$[{_number(low)}, {_number(high)}]$}}"


def _number(value: float) -> str:
    return re.sub(r"e-0?(\d+)", r" \\times 10^{-\1}", number(value))


def scores_tables(chains: Sequence[Sequence[Headline]]) -> str:
    lines = ["% Means over seeds, with 95% bootstrap intervals."]
    for rows in chains:
        names = defined(rows)
        header = ["Method", "Runs", *map(str.capitalize, names)]
        body = [
            [as_text(row.arm), str(row.runs), *(_cell(row.scores.get(name)) for name in names)]
            for row in rows
        ]
        lines += ["", f"% {as_text(rows[0].chain)}", rf"\begin{{tabular}}{{lr{'c' * len(names)}}}"]
        lines += [r"\hline", " & ".join(header) + r" \\", r"\hline"]
        lines += [" & ".join(cells) + r" \\" for cells in body]
        lines += [r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
