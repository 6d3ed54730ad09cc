"use strict";

// Filters each .row by its text and its data-status, and hides a .group that is left with none.
function enableFilter(filter) {
  const text = document.getElementById("text");
  const status = document.getElementById("status");
  const rows = [...document.querySelectorAll(".row")].map((element) => ({
    element,
    text: element.textContent.toLowerCase(),
    tags: element.dataset.status.split(" "),
  }));

  function apply() {
    const words = text.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const hasStatus = status.value === "" || row.tags.includes(status.value);
      row.element.hidden = !(hasStatus && words.every((word) => row.text.includes(word)));
    }
    for (const group of document.querySelectorAll(".group")) {
      group.hidden = !group.querySelector(".row:not([hidden])");
    }
    const shown = rows.filter((row) => !row.element.hidden).length;
    document.getElementById("shown").textContent = `${shown} of ${rows.length} shown`;
  }

  filter.addEventListener("input", apply);
  filter.hidden = false;
  apply();
}

function openLinkedRow() {
  const row = document.getElementById(location.hash.slice(1));
  if (row instanceof HTMLDetailsElement) row.open = true;
}

const filter = document.getElementById("filter");
if (filter) enableFilter(filter);
addEventListener("hashchange", openLinkedRow);
openLinkedRow();
