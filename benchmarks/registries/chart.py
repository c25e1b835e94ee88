"""Draw the README's bar chart as SVG."""

import math
from typing import NamedTuple

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 180, 60, 64, 13, 13
SERIES = (("devreg", "#1f6feb"), ("best thread-safe peer", "#d97a1e"), ("built as the original", "#98a2ad"))
DECADES = 3


class Group(NamedTuple):
    title: str
    devreg: float
    best_peer: float
    baseline: float


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def draw(groups: list[Group]) -> str:
    longest = max(max(group[1:]) for group in groups)
    scale = (WIDTH - LEFT - RIGHT) / max(DECADES, math.log10(longest))
    pitch = len(SERIES) * BAR + GAP
    bottom = TOP + len(groups) * pitch
    parts = [
        box(0, 0, WIDTH, bottom + 22, "#fff"),
        text(
            12,
            22,
            "Nanoseconds per lookup (log scale; shorter is better)",
            'font-size="14" font-weight="bold"',
        ),
    ]
    for index, (name, colour) in enumerate(SERIES):
        parts += [box(LEFT + 165 * index, 36, 11, 11, colour), text(LEFT + 165 * index + 16, 46, name)]
    for decade in range(DECADES + 1):
        x = LEFT + decade * scale
        parts += [
            box(x, TOP - 6, 1, bottom - TOP + 4, "#e3e6ea"),
            text(x, bottom + 12, f"{10**decade:,}", 'text-anchor="middle"'),
        ]
    for row, group in enumerate(groups):
        top = TOP + row * pitch
        parts.append(text(LEFT - 10, top + 1.8 * BAR, group.title, 'text-anchor="end"'))
        for index, (value, (_, colour)) in enumerate(zip(group[1:], SERIES, strict=True)):
            length, y = math.log10(max(value, 1)) * scale, top + index * BAR
            parts += [box(LEFT, y, length, BAR - 2, colour), text(LEFT + length + 5, y + 10, f"{value:,.0f}")]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 22}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="12" fill="#1c2128">', *parts, "</svg>\n"])
