"""Remakes docs/images/terminal.png from the chat's real screen. Run this file with pytest."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.support.calls import command, edit
from tests.support.pty import Pty
from tests.support.replies import calling
from thermos.simulator import Reply

TARGET = Path(__file__).parents[2] / "docs/images/terminal.png"
CELL, MARGIN, BACKGROUND, FAINT = (12, 25), 20, "#1b1d23", "#8b919e"
COLOURS = {"red": "#f2777a", "green": "#8fd18a", "brown": "#f0c674", "cyan": "#6cc9d6"}
CART = "def total(prices, discount):\n    return sum(prices) - discount\n"
TEST = "from cart import total\n\nassert total([20, 30], 10) == 45\nprint('1 passed')\n"


def draw(screen):
    rows = max(number for number, line in enumerate(screen.display) if line.strip()) + 1
    size = (screen.columns * CELL[0] + 2 * MARGIN, rows * CELL[1] + 2 * MARGIN)
    pen = ImageDraw.Draw(picture := Image.new("RGB", size, BACKGROUND))
    fonts = [ImageFont.truetype(f"DejaVuSansMono{each}.ttf", 20) for each in ("", "-Bold")]
    for row in range(rows):
        for column, cell in screen.buffer[row].items():
            colour = COLOURS.get(cell.fg, FAINT if cell.blink else "#e2e5ea")
            place = (MARGIN + column * CELL[0], MARGIN + row * CELL[1])
            pen.text(place, cell.data, colour, fonts[cell.bold])
    return picture.quantize(64)


def test_picture_for_the_readme(rig):
    for name, text in {"cart.py": CART, "test_cart.py": TEST, "AGENTS.md": "Be brief."}.items():
        rig.write(name, text)
    fix = edit("cart.py", "sum(prices) - discount", "sum(prices) * (100 - discount) / 100")
    rig.sim.script(
        calling("read_file", path="cart.py"),
        Reply("The discount is a **percentage**, but `total` subtracts it.", calls=[fix]),
        Reply(calls=[command("python3 -B test_cart.py")]),
        Reply("Fixed. The test passes."),
    )
    with Pty(rig, columns=84, rows=40) as chat:
        chat.say("Fix the failing test.")
        chat.expect("Choose, then Enter", "y\r")
        chat.expect("Run python3")
        chat.expect("Choose, then Enter", "y\r")
        chat.expect("tokens in")
        rig.write("AGENTS.md", "Be brief. Round prices down.")
        chat.expect("Stale: /refresh")
        chat.say("/refresh")
        chat.expect("Esc cancels")
        chat.read(0.3)
        assert str(rig.workspace) not in "".join(chat.screen.display)  # It has scrolled away.
        draw(chat.screen).save(TARGET, optimize=True)
