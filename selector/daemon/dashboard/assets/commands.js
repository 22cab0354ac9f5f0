// Commands to paste. Each names the bandit that is shown, since it may be run in any folder and any shell.

function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function addressed(line, { command, bandit, bandits }) {
  // No option names the default bandit, so the variable that could name another is emptied.
  const opening = bandit ? `${command} --bandit ${shellWord(bandit)}` : `${bandits.length > 1 ? "SELECTOR_BANDIT= " : ""}${command}`;
  return line.replace(/^selector/, () => opening);
}

// Errors and warnings have their commands in the middle of a sentence.
function withAddresses(message, view) {
  return message.replace(/(`|To fix: )selector(?= )/g, (_, before) => before + addressed("selector", view));
}

function fix(line, view) {
  const text = addressed(line, view);
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  const button = navigator.clipboard && h("button", { type: "button", onclick: copy, "data-key": `copy ${text}` }, "Copy");
  return h("p", { class: "fix" }, h("code", {}, text.split(" ").map((word, n) => [n > 0 && " ", h("span", {}, word)])), button);
}
