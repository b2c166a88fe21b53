
for (const playground of document.querySelectorAll(".playground")) {
  const all = selector => [...playground.querySelectorAll(selector)];
  const { keys, texts, frames } = JSON.parse(playground.querySelector("script").textContent);
  const sliders = all("input");
  let dataSet = 0;
  const show = () => {
    const frame = frames[sliders.reduce((at, slider) => at * (+slider.max + 1) + +slider.value, dataSet)];
    const text = key => texts[frame[keys.indexOf(key)]];
    for (const field of all("[data-shows]")) field.textContent = text(field.dataset.shows);
    for (const path of all("[data-draws]")) path.setAttribute("d", text(path.dataset.draws));
    for (const slider of sliders) slider.setAttribute("aria-valuetext", text(slider.name));
  };
  playground.addEventListener("input", show);
  playground.querySelector("button")?.addEventListener("click", event => {
    dataSet = (dataSet + 1) % event.currentTarget.dataset.sets;
    show();
  });
  for (const control of all("input, button")) control.disabled = false;
  show();
}
