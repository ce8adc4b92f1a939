"""Draws frames, real or dreamed, and joins pictures into GIFs. It needs no ffmpeg or display."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from dreamer_lit.batch import Frames
from dreamer_lit.networks.layers import symexp, symlog
from dreamer_lit.spaces import ObservationAdapter
from dreamer_lit.spaces.fields import Field
from dreamer_lit.spaces.images import render_minigrid_view

SIDE = 168
CAPTION = 18
GAP = 6
MOST_BARS = 42
FRAME_MS, LAST_FRAME_MS = 200, 1200
LONGEST_MS, FASTEST_MS = 25_000, 20  # a long episode plays faster


def most_likely_frames(decoded: dict[str, Tensor], space: ObservationAdapter) -> Frames:
    """The decoder's output as observations."""
    frames = {}
    if "image" in decoded:
        frames["image"] = ((decoded["image"] + 0.5) * 255).clamp(0, 255).to(torch.uint8)
    if "symbols" in decoded:
        parts = decoded["symbols"].split(space.classes, -1)
        frames["symbols"] = torch.stack([part.argmax(-1) for part in parts], -1)
    if "vector" in decoded:
        frames["vector"] = symexp(decoded["vector"])
    return {kind: value.cpu() for kind, value in frames.items()}


def draw_frames(frames: Frames, space: ObservationAdapter) -> list[Image.Image]:
    """What the agent sees: its image, MiniGrid's view, or a bar for each number."""
    if "image" in frames:
        fields = [field for field in space.fields if field.kind == "image"]
        cameras = frames["image"].split([field.width for field in fields], -1)
        shown = [_as_rgb(*pair) for pair in zip(cameras, fields, strict=True)]
        return [fit(picture) for picture in torch.cat(shown, 2).numpy()]
    if (field := space.fields[0]).shows_cells and len(field.shape) == 3:
        views = frames["symbols"][:, : field.width].numpy().reshape(-1, *field.shape)
        return [fit(render_minigrid_view(view, field.layout != "minigrid")) for view in views]
    numbers = torch.cat([symlog(value.float()) for value in frames.values()], -1)[:, :MOST_BARS]
    return [_bars(row) for row in (numbers / numbers.abs().amax(0).clamp(min=1e-6)).tolist()]


def _as_rgb(images: Tensor, field: Field) -> Tensor:
    """[N, S, S, C] without any alpha. Of a stack of grey frames, the newest."""
    is_stack = (
        field.width == 4 and field.layout == "channels_first" and images[..., 3].float().std() > 0
    )
    return (
        images[..., :3]
        if field.width >= 3 and not is_stack
        else images[..., [-(field.width != 2)] * 3]
    )


def fit(pixels: np.ndarray) -> Image.Image:
    image = Image.fromarray(pixels).convert("RGB")
    method = Image.Resampling.NEAREST if image.height <= SIDE else Image.Resampling.BOX
    return image.resize((max(1, round(image.width * SIDE / image.height)), SIDE), method)


def _bars(values: Sequence[float]) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), "#f2f2f2")
    pen, width, middle = ImageDraw.Draw(image), SIDE / len(values), SIDE / 2
    for index, value in enumerate(values):
        top, bottom = sorted((middle, middle - value * (middle - 4)))
        pen.rectangle((index * width + 1, top, (index + 1) * width - 1, bottom), "#0072B2")
    return image


def animate(clips: Sequence[tuple[str, Sequence[Image.Image]]]) -> bytes:
    """Captioned clips side by side. A clip that ends early holds its last picture."""
    width = sum(pictures[0].width + GAP for _, pictures in clips) - GAP
    sheets = []
    for t in range(max(len(pictures) for _, pictures in clips)):
        sheet, left = Image.new("RGB", (width, SIDE + CAPTION), "white"), 0
        for caption, pictures in clips:
            sheet.paste(pictures[min(t, len(pictures) - 1)], (left, CAPTION))
            ImageDraw.Draw(sheet).text((left + 2, 1), caption, "black", font_size=13)
            left += pictures[0].width + GAP
        sheets.append(sheet.quantize(128, Image.Quantize.FASTOCTREE))
    frame_ms = max(FASTEST_MS, min(FRAME_MS, LONGEST_MS // len(sheets)))
    gif, durations = io.BytesIO(), [frame_ms] * (len(sheets) - 1) + [LAST_FRAME_MS]
    sheets[0].save(gif, "GIF", save_all=True, append_images=sheets[1:], duration=durations, loop=0)
    return gif.getvalue()
