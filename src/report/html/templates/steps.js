"use strict";
// j and k move among the failures and the marked steps of a transcript.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !["j", "k"].includes(event.key)) return;
  const stops = [...document.querySelectorAll(".transcript > .trouble, .transcript > .marked")];
  const offset = (stop) => stop.getBoundingClientRect().top - parseFloat(getComputedStyle(stop).scrollMarginTop);
  const next = event.key === "j" ? stops.find((stop) => offset(stop) > 2) : stops.findLast((stop) => offset(stop) < -2);
  if (!next) return;
  next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.scrollIntoView();
});
