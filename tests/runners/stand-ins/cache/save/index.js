const cache = require("@actions/cache");
const core = require("@actions/core");

const key = core.getInput("key");
cache.saveCache([core.getInput("path")], key).then(() => core.info(`Saved ${key}`), core.setFailed);
