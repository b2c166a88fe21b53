"""What the browser tests measure on a page."""

MEASURE = """() => ({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  charts: [...document.querySelectorAll("figure")].map(figure => {
    const svg = figure.querySelector("svg"), box = svg.getBoundingClientRect();
    const outside = text => {
      const at = text.getBoundingClientRect();
      return Math.max(box.left - at.left, at.right - box.right, box.top - at.top, at.bottom - box.bottom) > 2;
    };
    return {
      name: figure.id,
      width: box.width,
      height: box.height,
      marks: svg.querySelectorAll("[clip-path] :is(path, circle, text), [data-draws]").length,
      cut: [...svg.querySelectorAll("text")].filter(outside).map(text => text.textContent),
    };
  }),
})"""
