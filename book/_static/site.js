// Adjustments to the theme.
addEventListener("DOMContentLoaded", () => {
  /** Wrap `image` in a link to its SVG version, or to itself if it has none. */
  function linkFigure(image) {
    const svgLink = image.nextElementSibling?.querySelector("a[href$='.svg']");
    const link = document.createElement("a");
    link.href = svgLink ? svgLink.href : image.src;
    image.replaceWith(link);
    link.append(image);
  }

  function closeSidebars() {
    document.querySelector("#pst-secondary-sidebar-modal")?.close?.();
    for (const checkbox of document.querySelectorAll("input.sidebar-toggle")) {
      checkbox.checked = false;
    }
  }

  for (const image of document.querySelectorAll(".cell_output img")) linkFigure(image);
  // On a phone, the Contents sidebar would otherwise stay open and cover the link's target.
  for (const link of document.querySelectorAll(".bd-sidebar-secondary a[href^='#']")) {
    link.addEventListener("click", closeSidebars);
  }
});
