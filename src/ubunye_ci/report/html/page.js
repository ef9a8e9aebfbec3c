const tasks = [...document.querySelectorAll(".task")];
const filter = document.querySelector("input");

function narrow() {
  const words = filter.value.toLowerCase().split(" ");
  for (const task of tasks) {
    const row = task.firstChild.textContent.toLowerCase();
    task.hidden = !words.every((word) => row.includes(word));
  }
}

function reveal(hash) {
  const task = document.getElementById(hash.slice(1));
  if (task) Object.assign(task, { hidden: false, open: true });
}

filter?.addEventListener("input", narrow);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.getAttribute("href"));
});
reveal(location.hash);
