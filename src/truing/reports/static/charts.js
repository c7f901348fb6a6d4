// Draws each chart from the JSON element beside it. Load it before Plotly.
"use strict";
(() => {
  const config = { displayModeBar: false, responsive: true, showTips: false };

  // This tells Plotly to add no styles, which a strict policy would block. The stylesheet has them.
  const marker = { id: "plotly.js-style-global", className: "no-inline-styles" };
  document.head.append(Object.assign(document.createElement("template"), marker));

  // Its bundle also adds styles for maps, which nothing here draws, and has no switch for those.
  const append = document.head.appendChild.bind(document.head);
  document.head.appendChild = (node) => (node.tagName === "STYLE" && node.textContent.startsWith(".maplibre") ? node : append(node));

  async function draw() {
    for (const plot of document.querySelectorAll(".t-plot:not(.js-plotly-plot)")) {
      if (plot.closest("details:not([open])")) continue;
      const { data, layout, phone } = JSON.parse(plot.nextElementSibling.textContent);
      if (phone && matchMedia("(max-width: 560px)").matches) {
        Object.assign(layout, phone);
        plot.parentElement.classList.add("t-phone");
      }
      plot.style.height = `${layout.height}px`;
      await Plotly.newPlot(plot, data, layout, config);
      scale(plot);
      plot.on("plotly_afterplot", () => scale(plot));
    }
    document.documentElement.dataset.charts = "drawn";
  }

  // Printing does not wait for a redraw, so let the drawing shrink to whatever width paper has.
  function scale(plot) {
    for (const svg of plot.querySelectorAll("svg.main-svg")) {
      svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    }
  }

  document.addEventListener("toggle", draw, true);
  document.addEventListener("DOMContentLoaded", draw);
})();
