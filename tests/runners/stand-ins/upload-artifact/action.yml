name: Stand-in for actions/upload-artifact
description: Uploads one folder, without its hidden files, to act's artifact server.
runs: {using: node20, main: index.js}
