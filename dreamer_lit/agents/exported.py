"""An agent's greedy policy as a pure function, for torch.export."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import seeded
from dreamer_lit.agents.task_router import LabelRouter
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import generator
from dreamer_lit.spaces import View
from dreamer_lit.spaces.in_torch import TorchView

EPISODE_STEPS = 27_000  # of noise; a longer episode starts on it again
MOST_DRAWS = 256  # in a step


class _Draws(TorchFunctionMode):
    """Answers `torch.rand` with `draw(shape)`."""

    def __init__(self, draw: Callable[[torch.Size], Tensor]) -> None:
        super().__init__()
        self.draw = draw

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.rand:
            return self.draw(torch.empty(*args).shape)
        return function(*args, **(kwargs or {}))


class ExportedPolicy(nn.Module):
    """The state is one vector: the episode's step count, then the policy's memory.

    Even a greedy Dreamer samples its latents. The noise that `load_policy` would draw at each
    step is stored as a table.
    """

    noise: Tensor

    def __init__(self, agent: Agent, view: View, seed: int) -> None:
        super().__init__()
        policy: Any = agent.evaluation_policy or agent
        if isinstance(policy, LabelRouter):
            policy = policy.for_task(view.label)
        # Not as submodules: the program then holds only the weights that acting uses.
        self.act, self.view = policy.act, TorchView(view)
        agent.requires_grad_(False)
        self.initial = policy.initial_state(1)
        self.state_size = 1 + sum(part.numel() for part in self.initial.values())
        self.words = next((field.words for field in self.view.own if field.words), ())
        choices = sum(view.own.actions.choices)
        masks = (torch.ones(choices, dtype=torch.int8),) if view.own.gives_masks else ()
        self.example = (self.view.example(), torch.zeros(self.state_size), *masks)
        self.register_buffer("noise", _noise_table(self._shapes_drawn(agent), seed))

    def _shapes_drawn(self, agent: Agent) -> list[torch.Size]:
        shapes: list[torch.Size] = []

        def note(shape: torch.Size) -> Tensor:
            shapes.append(shape)
            return torch.zeros(shape)

        before = torch.get_rng_state()
        with _Draws(note):
            self.act(
                self.view.frames(self.example[0], None), torch.tensor([True]), self.initial, True
            )
        draws_otherwise = not torch.equal(before, torch.get_rng_state())
        if draws_otherwise or sum(shape.numel() for shape in shapes) > MOST_DRAWS:
            raise InputError(
                f"{type(agent).__name__} acts by a random search, which cannot be exported."
            )
        return shapes

    def forward(
        self, observation: Any, state: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        step, *parts = state.split([1, *(part.numel() for part in self.initial.values())])
        first = step == 0
        memory = {
            name: torch.where(first, initial, part.view_as(initial).to(initial.dtype))
            for (name, initial), part in zip(self.initial.items(), parts, strict=True)
        }
        unused = [self.noise.index_select(0, step.long() % len(self.noise))[0]]

        def draw(shape: torch.Size) -> Tensor:
            drawn, unused[0] = unused[0][: shape.numel()], unused[0][shape.numel() :]
            return drawn.view(shape)

        with _Draws(draw):
            action, memory = self.act(
                self.view.frames(observation, action_mask), first, memory, True
            )
        after = [step + 1, *(memory[name].flatten().float() for name in self.initial)]
        return self.view.to_env(action[0]), torch.cat(after)

    @torch.no_grad()
    def program(self) -> torch.export.ExportedProgram:
        try:
            program = torch.export.export(self, self.example, strict=False)
            program = program.run_decompositions({})  # torch.vmap cannot batch in-place operations
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"torch.export cannot trace this policy: {cause}") from error
        # These would refuse, say, a float64 observation, which the first operation casts anyway.
        for node in program.graph.find_nodes(
            op="call_function", target=torch.ops.aten._assert_tensor_metadata.default
        ):
            program.graph.erase_node(node)
        program.graph_module.recompile()
        return program


def _noise_table(shapes: list[torch.Size], seed: int) -> Tensor:
    """[steps, draws]."""
    rng, rows = generator(seed, "policy"), []
    for _ in range(EPISODE_STEPS if shapes else 1):
        with seeded(rng, torch.device("cpu")):
            rows.append(
                torch.cat([torch.zeros(0), *(torch.rand(shape).flatten() for shape in shapes)])
            )
    return torch.stack(rows)
