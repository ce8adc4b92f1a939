"""How often the paper's released runs lose DoorKey early in their second phase.

python benchmarks/paper_lapses.py FOLDER_OF_ITS_RUNS
"""

import sys

from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.runs.scores import share_below

ROUNDS = 17  # of 2,000 steps; every run with rehearsal or plain replay has that many

for run in find_runs(sys.argv[1:]):
    first, second = run.tasks[:2]
    early = [row for row in run.rows if row["task"] == second][:ROUNDS]
    rows = [row for row in run.rows if row["task"] == first] + early
    share = share_below(rows, first, run.bars[first], second) or 0
    print(f"{run.method}, seed {run.seed}: {share * len(early):.0f} of {len(early)} rounds")
