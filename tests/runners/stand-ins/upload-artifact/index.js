const { default: client } = require("@actions/artifact");
const core = require("@actions/core");
const glob = require("@actions/glob");

async function upload(name, folder) {
  const options = { matchDirectories: false, excludeHiddenFiles: true };
  const files = await (await glob.create(folder, options)).glob();
  if (!files.length) throw new Error(`Nothing to upload in ${folder}`);
  // act would let a second artifact take the name, where GitHub answers 409.
  const taken = (await client.listArtifacts()).artifacts.some((other) => other.name === name);
  if (taken && !core.getBooleanInput("overwrite")) throw new Error(`${name} exists already`);
  const { id } = await client.uploadArtifact(name, files, folder);
  core.setOutput("artifact-url", `${process.env.GITHUB_SERVER_URL}/artifacts/${id}`);
}

upload(core.getInput("name"), core.getInput("path")).catch(core.setFailed);
