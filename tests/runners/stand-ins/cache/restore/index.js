const cache = require("@actions/cache");
const core = require("@actions/core");

cache
  .restoreCache([core.getInput("path")], core.getInput("key"), core.getMultilineInput("restore-keys"))
  .then((key) => core.setOutput("cache-matched-key", key ?? ""), core.setFailed);
