"""DRAGO's 27x27 world. Its tasks share the walls and moves, and differ in start and goal."""

import math
from functools import cache
from typing import Any

import gymnasium
import numpy as np

Cell = tuple[int, int]
Pose = tuple[int, int, int]  # x and y from the top left, and a heading: east, south, west, north

SIZE, MIDDLE, EPISODE_STEPS = 27, 13, 100
LEFT, RIGHT, FORWARD = range(3)
GOAL_REWARD, REWARD_RANGE, BAR_SHARE = 3.0, 12, 0.8
_HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_OBSTACLES = {
    *((4, 8), (5, 2), (6, 6), (10, 4), (10, 9)),
    *((17, 2), (17, 5), (20, 3), (20, 8), (22, 10)),
    *((4, 15), (4, 19), (5, 22), (7, 23), (9, 16)),
    *((16, 17), (18, 23), (20, 20), (23, 16), (25, 23)),
}
FREE = tuple(
    (x, y)
    for x in range(1, SIZE - 1)
    for y in range(1, SIZE - 1)
    if (x, y) not in _OBSTACLES and (MIDDLE not in (x, y) or abs(x - MIDDLE) + abs(y - MIDDLE) <= 1)
)
_IS_FREE = frozenset(FREE)
# Start and goal. Only 1to2's are published among the transfer tasks; the others mirror them.
TASKS: dict[str, tuple[Cell, Cell]] = {
    "FourRooms-room1-v0": ((1, 1), (8, 12)),
    "FourRooms-room2-v0": ((25, 1), (17, 12)),
    "FourRooms-room3-v0": ((1, 25), (12, 19)),
    "FourRooms-room4-v0": ((25, 25), (18, 15)),
    "FourRooms-1to2-v0": ((11, 8), (14, 9)),
    "FourRooms-1to3-v0": ((8, 11), (9, 14)),
    "FourRooms-1to4-v0": ((11, 8), (14, 17)),
    "FourRooms-3to4-v0": ((11, 18), (14, 17)),
}


def move(pose: Pose, action: int) -> Pose:
    x, y, heading = pose
    if action != FORWARD:
        return x, y, (heading + (1 if action == RIGHT else -1)) % 4
    ahead = (x + _HEADINGS[heading][0], y + _HEADINGS[heading][1])
    return (*ahead, heading) if ahead in _IS_FREE else pose


def reward(before: Pose, after: Pose, goal: Cell) -> float:
    x, y, _ = after
    if (x - MIDDLE) * (goal[0] - MIDDLE) <= 0 or (y - MIDDLE) * (goal[1] - MIDDLE) < 0:
        return 0.0
    distance = math.dist((x, y), goal)
    if distance == 0:
        return GOAL_REWARD
    return max(0.0, 1 - distance / REWARD_RANGE) if distance < math.dist(before[:2], goal) else 0.0


def observe(pose: Any) -> np.ndarray:
    return (np.asarray(pose) / (SIZE / 2, SIZE / 2, 2) - 1).astype(np.float32)


def nearest_pose(observation: np.ndarray) -> np.ndarray:
    return np.rint((observation + 1) * (SIZE / 2, SIZE / 2, 2)).astype(int)


def room_of(x: int, y: int) -> int:
    """1 to 4, or 0 in the doorway between them."""
    return 0 if MIDDLE in (x, y) else 1 + (x > MIDDLE) + 2 * (y > MIDDLE)


def all_transitions() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Poses, actions and next poses, in the order of FREE."""
    pairs = [
        ((x, y, heading), action) for x, y in FREE for heading in range(4) for action in range(3)
    ]
    poses, actions = zip(*pairs, strict=True)
    return np.array(poses), np.array(actions), np.array([move(*pair) for pair in pairs])


@cache
def best_return(task: str) -> float:
    """By dynamic programming, averaged over the four starting headings."""
    start, goal = TASKS[task]
    poses, _, following = (
        list(map(tuple, part.reshape(len(part), -1).tolist())) for part in all_transitions()
    )
    index = {pose: row for row, pose in enumerate(poses[::3])}
    onward = np.array([index[pose] for pose in following])
    paid = np.array([reward(*pair, goal) for pair in zip(poses, following, strict=True)])
    value = np.zeros(len(index))
    for _ in range(EPISODE_STEPS):
        value = (paid + value[onward]).reshape(-1, 3).max(1)
    return float(np.mean([value[index[*start, heading]] for heading in range(4)]))


class FourRooms(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, start: Cell, goal: Cell, render_mode: str | None = None) -> None:
        self.start, self.goal, self.render_mode = tuple(start), tuple(goal), render_mode
        if not {self.start, self.goal} <= _IS_FREE:
            raise ValueError(f"start {start} and goal {goal} must both be free cells.")
        self.observation_space = gymnasium.spaces.Box(-1, 1, (3,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.pose = (self.start[0], self.start[1], int(self.np_random.integers(4)))
        return observe(self.pose), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        before, self.pose = self.pose, move(self.pose, int(action))
        return (
            observe(self.pose),
            reward(before, self.pose, (self.goal[0], self.goal[1])),
            False,
            False,
            {},
        )

    def render(self) -> Any:
        picture = np.full((SIZE, SIZE, 3), 90, np.uint8)
        picture[tuple(np.array(FREE).T[::-1])] = 240
        picture[self.goal[::-1]], picture[self.pose[1], self.pose[0]] = (0, 158, 115), (213, 94, 0)
        return picture


for _name, (_start, _goal) in TASKS.items():
    gymnasium.register(
        _name,
        f"{__name__}:FourRooms",
        max_episode_steps=EPISODE_STEPS,
        kwargs={"start": _start, "goal": _goal},
    )
