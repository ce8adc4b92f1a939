"""Refuses, before training, a replay that cannot fit."""

from pathlib import Path

import psutil

from dreamer_lit.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.is_file() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def require_fit(rows: int, bytes_per_row: float) -> None:
    needed, available = rows * bytes_per_row, machine_memory()
    if needed > available:
        raise InputError(
            f"The replay could need {format_bytes(needed)} ({rows:,} rows of "
            f"{bytes_per_row:,.0f} bytes), but this machine has {format_bytes(available)} of "
            "memory. Lower task_switch.max_steps, or bound the replay with "
            "--data.retention=Fifo --data.retention.capacity=ROWS."
        )
