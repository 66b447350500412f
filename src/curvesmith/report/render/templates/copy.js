for (const button of document.querySelectorAll("[data-copies]")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const code = document.getElementById(button.dataset.copies);
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // The browser refused the clipboard, but the text is ready for Ctrl-C.
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = label), 1500);
  });
}
