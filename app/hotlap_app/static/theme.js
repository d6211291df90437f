// Runs before the page is drawn, so that it never shows in the wrong theme or without its scripted parts.

{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const automatic = () => (system.matches ? "dark" : "light");
  root.classList.add("scripted");
  try {
    if (localStorage.theme) root.dataset.theme = localStorage.theme;
  } catch {} // storage can be switched off

  document.addEventListener("click", (event) => {
    if (!event.target.closest("button.theme")) return;
    const theme = (root.dataset.theme ?? automatic()) === "dark" ? "light" : "dark";
    root.dataset.theme = theme;
    try {
      if (theme === automatic()) localStorage.removeItem("theme");
      else localStorage.theme = theme;
    } catch {}
  });
}
