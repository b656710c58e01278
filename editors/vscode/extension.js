// Starts `causaldsl lsp`, which does all the work.
const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  await stop();
  const command = workspace.getConfiguration("causaldsl").get("command");
  client = new LanguageClient("causaldsl", { command, args: ["lsp"] }, {
    documentSelector: [{ language: "causaldsl" }],
  });
  try {
    await client.start();
  } catch {
    window.showErrorMessage(
      "causaldsl did not start. Install it with the extra lsp, and put its path in the setting causaldsl.command.",
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

exports.activate = context => {
  const onChange = change => change.affectsConfiguration("causaldsl.command") && start();
  context.subscriptions.push(workspace.onDidChangeConfiguration(onChange));
  return start();
};
exports.deactivate = stop;
