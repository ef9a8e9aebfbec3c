name: Stand-in for actions/download-artifact
description: Downloads this run's artifacts from act's artifact server.
runs: {using: node20, main: index.js}
