"""The table that ends a run."""

from typing import Any

from dreamer_lit.runs.scores import fresh_scores, verdict
from dreamer_lit.terminal import say, show_table


def show_summary(summary: dict[str, Any]) -> None:
    keys = ("final_retention", "stability", "fresh_return", "fresh_success")
    columns = {key.replace("_", " "): summary[key] for key in keys if key in summary}
    columns["bar"] = summary["bars"]
    rows = [(task, *(each.get(task) for each in columns.values())) for task in summary["tasks"]]
    title = f"{summary['method']}, seed {summary['seed']}"
    show_table(("task", *columns), rows, title)
    cost = f"{summary['env_steps']:,} steps in {summary['seconds'] / 60:.1f} minutes"
    say(f"{_in_words(summary)}: {cost}.")
    if by_success := summary.get("by_success"):
        say(f"Retention, stability and bars are of the success rate for {', '.join(by_success)}.")
    if summary.get("task_label"):
        say("The agent was given a task label.")
    if not summary["complete"]:
        say("A trainer limit stopped the run early. Raise it and run `fit` again to go on.")


def _in_words(summary: dict[str, Any]) -> str:
    fresh, bars = fresh_scores(summary), summary["bars"]
    if (passed := verdict(fresh, bars)) is not None:
        return "Passed" if passed else "Did not pass"
    if not fresh:
        return "Not evaluated"
    unmarked = [task for task, bar in bars.items() if bar is None]
    if len(unmarked) == len(bars):
        return "No pass mark"
    return f"No verdict, since {', '.join(unmarked)} had no bar. The others are at theirs"
