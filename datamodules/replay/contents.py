"""What the replay holds, for a round's row of metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dreamer_lit.datamodules.replay.store import Replay


def describe_contents(replay: Replay, tasks: Sequence[str]) -> dict[str, Any]:
    """Rows and distinct frames, and each task's share of each buffer."""
    catalogue = replay.catalogue()
    contents: dict[str, Any] = {"rows": len(replay), "frames": len(replay.pool)}
    if generated := int(catalogue["rows"] @ catalogue["generated"]):
        contents["generated"] = generated
    for buffer, (_, serials) in replay.retention.buffers().items():
        held = catalogue[np.isin(catalogue["serial"], serials)]
        total = int(held["rows"].sum())
        shares = np.bincount(held["task"], held["rows"], len(tasks)) / max(1, total)
        by_task = dict(zip(tasks, shares.tolist(), strict=True))
        contents.setdefault("buffers", {})[buffer] = {"rows": total, "shares": by_task}
    return contents
