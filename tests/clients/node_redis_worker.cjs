// A producer, a worker that dies holding jobs, and one that reclaims them.
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const { createClient } = require("redis");

const idsOf = (messages) => messages.map(({ id }) => id);

async function main() {
  const producer = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();
  const worker = await producer.duplicate().connect();
  const read = async (consumer, COUNT) => {
    const from = { key: "jobs", id: ">" };
    const [{ messages }] = await worker.xReadGroup("workers", consumer, from, { COUNT, BLOCK: 0 });
    return messages;
  };
  const ack = (messages) => worker.xAck("jobs", "workers", idsOf(messages));

  await producer.xGroupCreate("jobs", "workers", "0", { MKSTREAM: true });
  const transaction = producer.multi();
  for (let number = 0; number < 19; number++) {
    transaction.xAdd("jobs", "*", { number: `${number}` });
  }
  const added = await transaction.exec();

  const abandoned = await read("doomed", 5);
  assert.deepEqual(idsOf(abandoned), added.slice(0, 5));
  assert.equal(await ack(await read("survivor", 100)), 14);

  const waiting = read("survivor", 100);
  await sleep(100);
  await producer.xAdd("jobs", "*", { number: "19" });
  const late = await waiting;
  assert.equal(late[0].message.number, "19");
  assert.equal(await ack(late), 1);

  const sweep = await worker.xAutoClaim("jobs", "workers", "survivor", 50, "0");
  assert.deepEqual(sweep, { nextId: "0-0", messages: abandoned, deletedMessages: [] });
  assert.equal(await ack(abandoned), 5);
  await Promise.all([producer.close(), worker.close()]);
}

main();
