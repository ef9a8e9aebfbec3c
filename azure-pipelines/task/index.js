// Azure has no Python handler, so this starts the command with the task's inputs.
const { spawn } = require("node:child_process");
const path = require("node:path");
const { inputs } = require("./task.json");

// The agent hands a task every secret of the job. The command gets only the job's own token.
const withheld = /^(INPUT_|SECRET_|ENDPOINT_|SECUREFILE_|VSTS_TASKVARIABLE_)/i;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !withheld.test(name)));
env.SYSTEM_ACCESSTOKEN = process.env.ENDPOINT_AUTH_PARAMETER_SYSTEMVSSCONNECTION_ACCESSTOKEN ?? env.SYSTEM_ACCESSTOKEN;
env.UBUNYE_CI_UPLOAD = "true";
for (const { name } of inputs) {
  const variable = name.replace(/[A-Z]/g, "_$&").toUpperCase();
  env[`UBUNYE_CI_INPUT_${variable}`] = process.env[`INPUT_${name.toUpperCase()}`] ?? "";
}

// The extension packs the project beside this file; in a checkout it lies two folders up.
const launch = ["project", "../.."]
  .map((root) => path.join(__dirname, root, "src/ubunye_ci/platforms/launch.sh"))
  .find(require("node:fs").existsSync);
const child = spawn("sh", [launch, "ci"], { env, cwd: env.SYSTEM_DEFAULTWORKINGDIRECTORY, stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
child.on("error", (error) => console.error(`error: Could not start sh: ${error.message}`));
child.on("close", (code) => {
  if (code === 0) return;
  console.log("##vso[task.complete result=Failed;]Ubunye failed.");
  process.exitCode = code > 0 ? code : 1;
});
