"""The table that ends a run."""

from typing import Any

from dreamer_lit.terminal import say, show_table


def show_summary(summary: dict[str, Any]) -> None:
    columns = ("final_retention", "stability", "fresh_return", "bars")
    rows = [(task, *(summary[key].get(task) for key in columns)) for task in summary["tasks"]]
    title = f"{summary['method']}, seed {summary['seed']}"
    show_table(("task", "final retention", "stability", "fresh return", "bar"), rows, title)
    verdict = {True: "Passed", False: "Did not pass", None: "No pass mark"}[summary["passed"]]
    say(f"{verdict}: {summary['env_steps']:,} steps in {summary['seconds'] / 60:.1f} minutes.")
    if summary.get("task_label"):
        say("The agent was given a task label.")
    if not summary["complete"]:
        say("A trainer limit stopped the run early. Raise it and run `fit` again to go on.")
