const { join } = require("node:path");
const { default: client } = require("@actions/artifact");
const core = require("@actions/core");
const matches = require("minimatch");

async function download(pattern, folder) {
  const found = (await client.listArtifacts()).artifacts.filter(({ name }) => matches(name, pattern));
  for (const { id, name } of found) {
    // As in the real action, a lone artifact gets no subfolder.
    await client.downloadArtifact(id, { path: found.length > 1 ? join(folder, name) : folder });
  }
}

download(core.getInput("pattern"), core.getInput("path")).catch(core.setFailed);
