
for (const slider of document.querySelectorAll(".slider")) {
  const frames = JSON.parse(slider.dataset.frames);
  const input = slider.querySelector("input");
  const show = () => {
    const frame = frames[input.value];
    for (const field of slider.querySelectorAll("[data-shows]")) field.textContent = frame[field.dataset.shows];
    input.setAttribute("aria-valuetext", frame.rule);
  };
  input.addEventListener("input", show);
  input.hidden = false;
  show();
}
// Older browsers print a folded table only when it is open.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(each => (each.open = true)));
