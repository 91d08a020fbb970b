"""One cartoon beetle, seen from above.

Points are complex numbers, with the head toward ``-1j``. A beetle's own picture is two units wide.
Each part is described for the right side and mirrored.
"""

from collections.abc import Collection
from math import comb

import numpy as np
from PIL import Image, ImageDraw

SIDE = 256
COLOURS = {
    "red": (226, 58, 52),
    "gold": (246, 184, 38),
    "green": (44, 176, 104),
    "blue": (54, 126, 232),
}
PATTERNS = ("plain", "spots", "stripes")

_OVERSAMPLING = 3
_INK, _WHITE = np.array([38, 32, 48]), np.array([255, 255, 255])
_IVORY, _AMBER = np.array([252, 238, 204]), np.array([206, 116, 48])
PAPERS = ((243, 232, 212), (222, 232, 240), (240, 222, 220), (228, 224, 240), (226, 234, 224))
_CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40)


def _mix(a: np.ndarray, b: np.ndarray, share: float) -> np.ndarray:
    return a + (b - a) * share


def _oval(centre: complex, across: float, along: float) -> np.ndarray:
    return np.asarray(centre + across * _CIRCLE.real + 1j * along * _CIRCLE.imag)


def _curve(*controls: complex) -> np.ndarray:
    """A Bezier curve."""
    t, n = np.linspace(0, 1, 16), len(controls) - 1
    return np.sum([comb(n, i) * t**i * (1 - t) ** (n - i) * p for i, p in enumerate(controls)], 0)


def _limb(path: np.ndarray, start: float, end: float) -> np.ndarray:
    """The outline of a stroke along `path`, tapering between two half-widths, with round ends."""
    heading = np.gradient(path)
    edge = 1j * heading / np.abs(heading) * np.linspace(start, end, len(path))
    cap = _CIRCLE[:20:4].conj()
    return np.concatenate(
        [path + edge, path[-1] + edge[-1] * cap, (path - edge)[::-1], path[0] - edge[0] * cap]
    )


class Canvas:
    """A picture with 0 in its middle, and the pose in which shapes are put on it.

    `outlines` holds the shapes that are not faint, in pixels.
    """

    def __init__(self, paper: np.ndarray, width: int = SIDE, height: int = SIDE) -> None:
        size = _OVERSAMPLING * width, _OVERSAMPLING * height
        self._image = Image.new("RGB", size, tuple(paper.astype(int)))
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        self._middle = complex(width, height) / SIDE
        self.origin, self.pose = 0j, 1 + 0j
        self.outlines: list[np.ndarray] = []

    def picture(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)

    def fill(self, shape: np.ndarray, colour: np.ndarray, opacity: float = 1) -> None:
        points = (shape * self.pose + self.origin + self._middle) * SIDE / 2
        corners = (_OVERSAMPLING * points).view(float).tolist()
        self._draw.polygon(corners, (*map(int, colour), int(255 * opacity)))
        if opacity > 0.5:
            self.outlines.append(points)

    def pair(self, shape: np.ndarray, colour: np.ndarray, opacity: float = 1) -> None:
        self.fill(shape, colour, opacity)
        self.fill(-shape.conj(), colour, opacity)

    def dome(self, shape: np.ndarray, colour: np.ndarray) -> None:
        """Fill a convex shape so that it looks round, lit from the upper left."""
        centre = shape.mean()
        light = centre + 0.35 * (shape[25] - centre)
        for t in np.linspace(0, 1, 12):
            shade = _mix(_mix(colour, _INK, 0.5 * (1 - t) ** 3), _WHITE, 0.22 * t**3)
            self.fill(_mix(shape, light, 0.8 * t**1.5), shade)

    def haze(self, shape: np.ndarray, colour: np.ndarray, opacity: float) -> None:
        """Fill a shape with an edge that fades."""
        for t in np.linspace(0, 0.55, 8):
            self.fill(_mix(shape, shape.mean(), t), colour, opacity)


def draw_beetle(
    colour: str, pattern: str, has: Collection[str], rng: np.random.Generator
) -> Image.Image:
    """Draw a beetle with the features named in `has`; `rng` varies its pose, build and shade."""
    canvas = Canvas(np.array(PAPERS[rng.integers(len(PAPERS))]))
    canvas.haze(_oval(0, 1.3, 1.3), _WHITE, 0.05)
    if "on a leaf" in has:
        _leaf(canvas, rng)
    canvas.origin = complex(*rng.uniform(-0.04, 0.04, 2)) + 0.04j
    canvas.pose = rng.uniform(0.9, 1.0) * np.exp(1j * rng.uniform(-0.5, 0.5))
    paint_beetle(canvas, colour, pattern, has, rng)
    return canvas.picture()


def paint_beetle(
    canvas: Canvas, colour: str, pattern: str, has: Collection[str], rng: np.random.Generator
) -> None:
    """Put a beetle on `canvas`, in the canvas's pose."""
    paint = np.clip(COLOURS[colour] + rng.uniform(-12, 12, 3), 0, 255)
    half = (0.215 if "slender" in has else 0.39) * rng.uniform(0.95, 1.05)
    length = 0.48 if "slender" in has else 0.42
    middle = 1j * (length - 0.24)
    tail = middle + 1j * length

    canvas.haze(_oval(0.05 + 0.14j, half + 0.17, length + 0.3), _INK, 0.04)
    if "glowing" in has:
        canvas.haze(_oval(tail + 0.02j, 0.4, 0.36), np.array([255, 236, 40]), 0.2)
    _legs(canvas, half, rng)
    if "wings out" in has:
        _wings(canvas, rng)
    if "furry" in has:
        _fur(canvas, middle, half, length, rng)
    if "glowing" in has:
        canvas.fill(_oval(tail, 0.165, 0.185), np.array([255, 176, 20]))
        canvas.haze(_oval(tail, 0.15, 0.17), np.array([255, 255, 190]), 0.4)
    _shell(canvas, middle, half, length, paint, pattern, rng)
    _head(canvas, has, paint, rng)
    canvas.dome(_oval(-0.22j, 0.1 + 0.42 * half, 0.125), _mix(paint, _INK, 0.45))
    canvas.fill(_oval(-0.07 - 0.27j, 0.06, 0.018), _WHITE, 0.4)


def _leaf(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.pose = 1.08 * np.exp(
        1j * (np.pi / 4 + np.pi / 2 * rng.integers(4) + rng.normal(0, 0.15))
    )
    green = np.array([164, 208, 128]) + rng.uniform(-10, 10, 3)
    blade = _curve(-1.2j, 0.55 - 0.65j, 1.5 + 0.75j, 1j)
    canvas.fill(blade, _mix(green, _INK, 0.07))
    canvas.fill(-blade.conj(), green)
    vein = _mix(green, _WHITE, 0.45)
    for start, reach in (0.85, 0.62), (0.5, 0.66), (0.15, 0.54), (-0.2, 0.37), (-0.55, 0.2):
        path = 1j * start + reach * _curve(0, 0.6 - 0.25j, 1 - 0.8j)
        canvas.pair(_limb(path, 0.012, 0.004), vein)
    canvas.fill(_limb(_curve(1.25j, -1.1j), 0.024, 0.005), vein)


def _legs(canvas: Canvas, half: float, rng: np.random.Generator) -> None:
    for hip, thigh, shin in (-0.14j, -0.5, -1.15), (0.1j, -0.05, 0.65), (0.3j, 0.45, 1.25):
        for side in 1, -1:
            knee = hip + (half * (0.95 if thigh > -0.1 else 0.6) + 0.15) * np.exp(1j * thigh)
            ankle = knee + 0.19 * np.exp(1j * (shin + rng.normal(0, 0.14)))
            toe = ankle + 0.09 * np.exp(1j * (shin * 0.45 + rng.normal(0, 0.2)))
            for a, b, width in (hip, knee, 0.036), (knee, ankle, 0.023), (ankle, toe, 0.014):
                shape = _limb(np.array([a, b]), width, 0.68 * width)
                canvas.fill(side * shape.real + 1j * shape.imag, _INK + 16)


def _wings(canvas: Canvas, rng: np.random.Generator) -> None:
    lift = rng.uniform(-0.1, 0.1)
    for angle, reach in (0.5, 0.8), (0.0, 0.9):
        turn = reach * np.exp(1j * (angle + lift))
        wing = _oval(0.55, 0.45, 0.15) * turn - 0.08j
        canvas.pair(wing, np.array([206, 234, 255]), 0.8)
        veins = [_curve(0.1, 0.5 + bend, 0.95 + bend * 0.7) for bend in (-0.09j, 0, 0.09j)]
        for path in np.r_[wing, wing[:1]], *(vein * turn - 0.08j for vein in veins):
            canvas.pair(_limb(path, 0.004, 0.004), np.array([96, 134, 176]), 0.8)


def _fur(
    canvas: Canvas, middle: complex, half: float, length: float, rng: np.random.Generator
) -> None:
    for angle in rng.uniform(0, 2 * np.pi, 190):
        root = middle + 0.95 * (half * np.cos(angle) + 1j * length * np.sin(angle))
        tip = root + rng.uniform(0.09, 0.16) * np.exp(1j * (angle + rng.normal(0, 0.2)))
        across = 0.016j * np.exp(1j * angle)
        shade = _mix(np.array([122, 70, 36]), np.array([226, 164, 92]), rng.random())
        canvas.fill(np.array([root + across, tip, root - across]), shade)


def _shell(
    canvas: Canvas,
    middle: complex,
    half: float,
    length: float,
    paint: np.ndarray,
    pattern: str,
    rng: np.random.Generator,
) -> None:
    def on_shell(shape: np.ndarray) -> np.ndarray:
        """From the unit disc, with what lies outside it drawn in to its rim."""
        shape = shape / np.maximum(np.abs(shape), 1)
        return np.asarray(middle + half * shape.real + 1j * length * shape.imag)

    canvas.dome(on_shell(_CIRCLE), paint)
    if pattern == "spots":
        for centre in 0.38 - 0.52j, 0.7 - 0.14j, 0.33 + 0.18j, 0.4 + 0.6j:
            radius = rng.uniform(0.9, 1.15) * (0.026 + 0.1 * half)
            centre += complex(*rng.normal(0, 0.02, 2))
            canvas.pair(on_shell(_oval(centre, radius / half, radius / length)), _INK, 0.94)
    if pattern == "stripes":
        for height in np.array([-0.5, -0.08, 0.34]) + rng.normal(0, 0.03):
            band = _curve(-1.1, 0.45j, 1.1) + 1j * height
            canvas.fill(on_shell(_limb(band, 0.1, 0.1)), _INK, 0.92)
    canvas.fill(_limb(on_shell(np.array([-1j, 0.98j])), 0.007, 0.005), _INK, 0.85)
    gleam = _limb(on_shell(0.76 * _CIRCLE[19:26]), 0.008, 0.022)
    canvas.fill(gleam, _WHITE, 0.5)


def _head(
    canvas: Canvas, has: Collection[str], paint: np.ndarray, rng: np.random.Generator
) -> None:
    sway = complex(*rng.normal(0, 0.025, 2))
    if "long antennae" in has:
        path = _curve(0.1 - 0.46j, 0.36 - 0.95j, 0.85 - 0.9j + sway, 0.78 - 0.36j + 2 * sway)
        canvas.pair(_limb(path, 0.018, 0.009), _INK)
        for joint, radius in zip(path[2:], np.linspace(0.028, 0.016, 14), strict=True):
            canvas.pair(_oval(joint, radius, radius), _INK)
    else:
        path = _curve(0.1 - 0.44j, 0.2 - 0.47j, 0.25 - 0.55j + sway / 2)
        canvas.pair(_limb(path, 0.011, 0.009), _INK)
        canvas.pair(_oval(path[-1], 0.025, 0.025), _INK)
    if "pincers" in has:
        jaw = _curve(0.08 - 0.48j, 0.32 - 0.66j + sway, 0.24 - 0.86j, 0.045 - 0.88j)
        teeth = [np.array([jaw[i], jaw[i] - 0.095 - 0.015j]) for i in (4, 7)]
        for grow, shade in (0.009, _INK), (0, _AMBER):
            canvas.pair(_limb(jaw, 0.052 + grow, 0.006 + grow), shade)
            for tooth in teeth:
                canvas.pair(_limb(tooth, 0.026 + grow, 0.002 + grow), shade)
    if "horn" in has:
        spine = _curve(-0.5j, -0.74j, sway.real - 0.98j)
        canvas.fill(_limb(spine, 0.13, 0.018), _INK)
        canvas.fill(_limb(spine, 0.118, 0.007), _IVORY)
        for i in 3, 6, 9, 12:
            ring = spine[i] + (0.1 - 0.007 * i) * _curve(-1 + 0.3j, 0.4j, 1 - 0.3j)
            canvas.fill(_limb(ring, 0.02, 0.02), np.array([190, 70, 200]))
    canvas.dome(_oval(-0.41j, 0.165, 0.135), _mix(paint, _INK, 0.75))
    gaze = complex(*rng.uniform(-0.012, 0.012, 2)) - 0.01j
    for eye in -0.085 - 0.445j, 0.085 - 0.445j:
        canvas.fill(_oval(eye, 0.056, 0.06), _WHITE)
        canvas.fill(_oval(eye + gaze, 0.032, 0.035), _INK)
        canvas.fill(_oval(eye + gaze - 0.012 - 0.013j, 0.01, 0.01), _WHITE)
