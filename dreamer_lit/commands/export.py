"""`export`: write a policy as a program that needs only torch."""

import io
import json
import zipfile
from pathlib import Path

import torch

from dreamer_lit.agents.exported import ExportedPolicy
from dreamer_lit.agents.loading import are_alike, load_agent, views_for
from dreamer_lit.commands.saved_run import find_checkpoint
from dreamer_lit.errors import InputError, require_non_negative
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.folder import require_reachable
from dreamer_lit.terminal import say

NOTES = "dreamer-lit.json"


def export(
    run_dir: str, out: str | None = None, task: int | str | None = None, seed: int = 0
) -> None:
    """Write the greedy policy through torch.export: `action, state = policy(observation, state)`.

    Args:
        run_dir: A run folder, or one checkpoint file.
        out: The file; by default, policy.pt2 in the run folder.
        task: Whose observations and actions it has, if the chain's differ.
        seed: It acts as `load_policy` does after `reset(seed)`.
    """
    require_non_negative(seed=seed)
    folder, checkpoint = find_checkpoint(Path(run_dir))
    path = Path(out).expanduser() if out else folder.path / "policy.pt2"
    require_reachable(path.parent)
    if path.exists() and not _is_ours(path):
        raise InputError(f"{path} was not written by `export`. Move it, or give another --out.")
    agent = load_agent(checkpoint)
    views = views_for(agent, task)
    if not are_alike(views) or len({view.own.observations for view in views}) > 1:
        names = ", ".join(view.own.name for view in views)
        raise InputError(f"A policy has one task's spaces, and these differ: {names}. Give --task.")
    policy = ExportedPolicy(agent, views[0], seed)
    notes = {"state_size": policy.state_size, "words": policy.words}
    buffer = io.BytesIO()
    torch.export.save(policy.program(), buffer, extra_files={NOTES: json.dumps(notes)})
    write_atomically(path, buffer.getbuffer())
    masks = ", action_mask" if views[0].own.gives_masks else ""
    say(f"Wrote {path}. Start each episode with state = torch.zeros({policy.state_size}), then")
    say(f"action, state = policy(observation, state{masks})")


def _is_ours(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(NOTES) for name in archive.namelist())
