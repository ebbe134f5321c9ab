// ioredis or node-redis appends through a failover.
// Arguments: a member's port, a key that starts with the library's name, and any Sentinel ports.
const assert = require("node:assert/strict");
const { address, crashDaemon, until } = require("./harness.cjs");

const [key, ...sentinelPorts] = process.argv.slice(3);
const sentinels = sentinelPorts.map((port) => ({ host: address.host, port: Number(port) }));
const ignore = () => {};

function ioredis() {
  const Redis = require("ioredis");
  const client = new Redis(sentinels.length ? { sentinels, name: "mymaster" } : address);
  client.on("error", ignore);
  return { send: (words) => client.call(...words), close: () => client.disconnect() };
}

async function nodeRedis() {
  const { createClient, createSentinel } = require("redis");
  const client = sentinels.length
    ? createSentinel({ name: "mymaster", sentinelRootNodes: sentinels })
    : createClient({ socket: address });
  await client.on("error", ignore).connect();
  const send = (words) =>
    sentinels.length ? client.sendCommand(false, words) : client.sendCommand(words);
  return { send, close: () => client.destroy() };
}

async function main() {
  const client = await (key.startsWith("ioredis") ? ioredis() : nodeRedis());
  // After an error the outcome may be unknown, and IDMP makes it safe to send again.
  const append = async (number) => {
    const words = ["XADD", key, "IDMP", "producer", `${number}`, "*", "n", `${number}`];
    let id;
    await until("an append", async () => (id = await client.send(words).catch(ignore)));
    return id;
  };
  const ids = [];
  const appendSome = async () => {
    const numbers = Array.from({ length: 20 }, (_, at) => ids.length + at);
    ids.push(...(await Promise.all(numbers.map(append))));
  };

  await appendSome();
  const leader = { isGone: false };
  crashDaemon().then(() => (leader.isGone = true));
  while (!leader.isGone) await appendSome();

  // The new leader remembers what the old one acknowledged.
  for (let number = ids.length - 20; number < ids.length; number++) {
    assert.equal(await append(number), ids[number]);
  }
  await appendSome();
  const stored = await client.send(["XRANGE", key, "-", "+"]);
  assert.deepEqual(stored.map(([id]) => id).toSorted(), ids.toSorted());
  console.log(ids.length);
  await client.close();
}

main();
