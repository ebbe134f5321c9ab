// A producer, a worker that dies holding jobs, and one that reclaims them.
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");

async function main() {
  const producer = new Redis(Number(process.argv[2]), "127.0.0.1");
  const worker = producer.duplicate();
  const read = async (consumer, count) => {
    const options = ["COUNT", count, "BLOCK", 0, "STREAMS", "jobs", ">"];
    const [[, entries]] = await worker.xreadgroup("GROUP", "workers", consumer, ...options);
    return entries;
  };
  const ack = (entries) => worker.xack("jobs", "workers", ...entries.map(([id]) => id));

  await producer.xgroup("CREATE", "jobs", "workers", "0", "MKSTREAM");
  const transaction = producer.multi();
  for (let number = 0; number < 19; number++) {
    transaction.xadd("jobs", "MAXLEN", "~", 1000, "*", "number", number);
  }
  const added = (await transaction.exec()).map(([, id], n) => [id, ["number", `${n}`]]);

  const abandoned = await read("doomed", 5);
  assert.deepEqual(abandoned, added.slice(0, 5));
  assert.equal(await ack(await read("survivor", 100)), 14);

  const waiting = read("survivor", 100);
  await sleep(100);
  const lateId = await producer.xadd("jobs", "*", "number", 19);
  const late = await waiting;
  assert.deepEqual(late, [[lateId, ["number", "19"]]]);
  assert.equal(await ack(late), 1);

  const sweep = await worker.xautoclaim("jobs", "workers", "survivor", 50, "0");
  assert.deepEqual(sweep, ["0-0", abandoned, []]);
  assert.equal(await ack(abandoned), 5);
  await Promise.all([producer.quit(), worker.quit()]);
}

main();
