// A key presses its button. A key that is held down answers only once.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  for (const button of document.querySelectorAll("[aria-keyshortcuts]")) {
    if (button.getAttribute("aria-keyshortcuts") === event.key) button.click();
  }
});

// On a fast connection the second half of a double click lands on the next item.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".choices")) event.preventDefault();
});

const plain = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replaceAll("_", " ").toLowerCase();

for (const field of document.querySelectorAll("input[type=search]")) {
  const screen = field.closest(".screen");
  const buttons = [...screen.querySelectorAll(".choices button")];
  field.hidden = false;
  field.addEventListener("input", () => {
    const wanted = plain(field.value).split(/\s+/);
    for (const button of buttons) {
      button.hidden = !wanted.every((word) => plain(button.textContent).includes(word));
    }
    screen.querySelector(".no-match").hidden = buttons.some((button) => !button.hidden);
    // The first match must not lie under the message, which stays at the top.
    const top = screen.querySelector("form").getBoundingClientRect().top;
    scrollBy(0, Math.min(0, top - field.parentElement.getBoundingClientRect().bottom));
  });
}
