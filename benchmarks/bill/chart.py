"""Draws each agent's daily bill as a stacked bar."""

from collections.abc import Mapping
from html import escape

from benchmarks.bill.figures import Figures

_WIDTH, _LEFT, _BARS, _TOP, _ROW, _BAR = 900, 290, 450, 104, 34, 20
_PARTS = {
    "output": ("Output", "#9aa4b0"),
    "floor": ("Input floor", "#2f6fb3"),
    "pings": ("Pings", "#f0b43c"),
    "above_floor": ("Misses and long writes", "#c8452f"),
}


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(agents: Mapping[str, Figures], baseline: str, caption: str) -> str:
    scale = _BARS / max(figures.bill for figures in agents.values())
    bottom, right = _TOP + _ROW * len(agents), 'text-anchor="end"'
    height = bottom + 44
    shapes = [
        _box(0, 0, _WIDTH, height, "white"),
        _text(20, 30, "Simulated bill for a working day", 'font-size="18" font-weight="bold"'),
        _text(20, 52, caption, 'fill="#555"'),
        _text(_WIDTH - 20, 86, "input ÷ floor", f'{right} fill="#555"'),
    ]
    x: float = _LEFT
    for label, colour in _PARTS.values():
        shapes += [_box(x, 75, 12, 12, colour), _text(x + 17, 86, label)]
        x += 36 + 7 * len(label)
    for row, (name, figures) in enumerate(agents.items()):
        x, y = _LEFT, _TOP + _ROW * row
        for part, (_, colour) in _PARTS.items():
            width = scale * max(getattr(figures, part), 0)
            shapes.append(_box(x, y, width, _BAR, colour))
            x += width
        shapes += [
            _text(_LEFT - 12, y + 15, name, right),
            _text(_LEFT + _BARS + 66, y + 15, f"${figures.bill:.2f}", right),
            _text(_WIDTH - 20, y + 15, f"{figures.over_floor:.2f}", right),
        ]
    half = _LEFT + scale * agents[baseline].bill / 2
    shapes += [
        f'<path d="M{half:.1f} {_TOP - 6}V{bottom}" stroke="#111" stroke-dasharray="4 3"/>',
        _text(half, bottom + 18, f"half of {baseline}", 'text-anchor="middle" fill="#555"'),
    ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="sans-serif" font-size="13" fill="#111">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])
