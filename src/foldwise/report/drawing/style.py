"""The colours and sizes of every chart. Sizes are in points."""

# Okabe and Ito's colours, which stay apart under colour blindness. Lines also differ in dash, for print.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY, PALE, WASH, WHITE = "#1c2530", "#66717e", "#c5ccd4", "#eef1f4", "#ffffff"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
DASHES = ("solid", "dashed", "dashdot", "dotted")

# At this width, the text of a chart that fills a phone's screen is still legible.
WIDTH, HEIGHT, FONT_SIZE, LINE_HEIGHT = 360, 190, 10, 15


def tint(colour: str, strength: float) -> str:
    """From white at a strength of 0 to the colour itself at 1."""
    return "#" + bytes(round(255 + (part - 255) * strength) for part in bytes.fromhex(colour[1:])).hex()
