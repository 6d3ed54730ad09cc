// The filter can be given in the address, as in index.html#text=bmm&status=failed.
const text = document.getElementById("text");
const state = document.getElementById("status");
function filter() {
  const words = text.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const item of document.querySelectorAll(".item")) {
    const about = (item.dataset.text ?? item.textContent).toLowerCase();
    item.hidden = !words.every((word) => about.includes(word)) ||
      (state.value !== "" && !item.dataset.status.split(" ").includes(state.value));
    shown += item.hidden ? 0 : 1;
  }
  for (const group of document.querySelectorAll(".group")) group.hidden = !group.querySelector(".item:not([hidden])");
  document.getElementById("shown").textContent = shown + " shown";
}
const given = new URLSearchParams(location.hash.slice(1));
text.value = given.get("text") ?? "";
state.value = given.get("status") ?? "";
text.oninput = state.oninput = filter;
filter();
