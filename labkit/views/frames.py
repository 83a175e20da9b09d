"""Results that were worked out in advance, with controls that choose among them in a static page."""

from collections.abc import Sequence
from html import escape

from labkit.views.curtain import WAITING

# A page holds this once. A control's `data-to` is the frame that it shows, and `data-by` is a step.
SCRIPT = """
function labkitShow(control) {
  const box = control.closest(".labkit-frames"), frames = box.querySelectorAll(".labkit-frame");
  const now = [...frames].findIndex(frame => !frame.hidden), slider = box.querySelector("input");
  const wanted = control.dataset.by ? now + +control.dataset.by : +(control.dataset.to ?? control.value);
  const at = Math.max(0, Math.min(wanted, frames.length - 1));
  frames.forEach((frame, k) => frame.hidden = k != at);
  if (slider && at <= slider.max) slider.value = at;
  if (at >= box.dataset.until) box.classList.remove("WAITING");
}
addEventListener("click", event => event.target.matches(".labkit-frames button") && labkitShow(event.target));
addEventListener("input", event => event.target.matches(".labkit-frames input") && labkitShow(event.target));
""".replace("WAITING", WAITING)


def frames(controls: str, bodies: Sequence[str], first: int, until: int | None = None) -> str:
    """The explanation below stays folded until frame number `until` has been shown."""
    shown = "".join(
        f'<div class="labkit-frame"{"" if k == first else " hidden"}>{body}</div>'
        for k, body in enumerate(bodies)
    )
    classes = "labkit-frames" if until is None else f"labkit-frames {WAITING}"
    return f'<div class="{classes}" data-until="{until or 0}">{controls}{shown}</div>'


def jump(label: str, frame: int) -> str:
    return _button(label, f'data-to="{frame}"')


def step(label: str, by: int) -> str:
    return _button(label, f'data-by="{by}"')


def slider(label: str, count: int, first: int) -> str:
    """For the first `count` frames. Its stops line up with the cells of a strip under it."""
    style = f"display:block;width:calc({1 - 1 / count:.2%} + 16px);margin:6px calc({0.5 / count:.2%} - 8px)"
    return f'<input type="range" aria-label="{label}" max="{count - 1}" value="{first}" style="{style}">'


def _button(label: str, action: str) -> str:
    return f'<button {action} style="margin:2px;padding:4px 10px;cursor:pointer">{escape(label)}</button>'
