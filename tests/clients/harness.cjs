// What the applications in Node share.
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");

exports.address = { host: "127.0.0.1", port: Number(process.argv[2]) };

// The test that runs this script kills the daemon, and answers once it has started it again.
exports.crashDaemon = async () => {
  console.log("crash");
  await once(process.stdin, "data");
  process.stdin.destroy();
};

exports.until = async (what, condition) => {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(20);
  }
};
