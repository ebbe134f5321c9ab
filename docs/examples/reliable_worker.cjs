// A worker that outlasts a crash and an outage. Run it as `node reliable_worker.cjs [PORT]`.
const { setTimeout: sleep } = require("node:timers/promises");
const { Redis } = require("ioredis");

const [ORDERS, DEAD, GROUP] = ["example:orders", "example:dead", "billing"];
const client = new Redis({ host: "127.0.0.1", port: Number(process.argv[2] ?? 6379) });

/** @typedef {[id: string, fields: string[]]} Entry */
/** @typedef {Record<string, string>} Order */

/**
 * The next entry, if one comes: a retry that is due, or else a new one.
 * @param {string} consumer
 * @returns {Promise<[id: string, order: Order][]>}
 */
async function read(consumer) {
  const reply = /** @type {[key: string, entries: Entry[]][] | null} */ (
    await client.xreadgroup("GROUP", GROUP, consumer, "COUNT", 1, "BLOCK", 100, "STREAMS", ORDERS, ">")
  );
  return (reply?.[0][1] ?? []).map(([id, fields]) => [id, toObject(fields)]);
}

/**
 * @template T
 * @param {T[]} list names and values in turn
 * @returns {Record<string, T>}
 */
function toObject(list) {
  return Object.fromEntries(list.flatMap((name, at) => (at % 2 ? [] : [[name, list[at + 1]]])));
}

/** Stands in for your own work, which must be safe to do twice. */
class Billing {
  isBankDown = true;
  /** @type {Record<string, number>} */
  attempts = {};
  /** @type {Set<string>} */
  charged = new Set();

  /**
   * @param {Order} order
   * @param {() => Promise<unknown>} progress is called after each step of a long job
   */
  async charge({ order, pay }, progress) {
    this.attempts[order] = (this.attempts[order] ?? 0) + 1;
    if (pay === "bank" && this.isBankDown) throw new Error("the bank does not answer");
    for (let step = 0; pay === "invoice" && step < 6; step++) {
      await sleep(250);
      await progress();
    }
    this.charged.add(order);
  }
}

/**
 * @param {string} consumer
 * @param {Billing} billing
 */
async function work(consumer, billing) {
  // A real worker loops for ever.
  while (!(await isDrained())) {
    for (const [id, order] of await read(consumer)) {
      // Still at work: start ACKWAIT again.
      const extend = () => client.xclaim(ORDERS, GROUP, consumer, 0, id, "JUSTID");
      await billing.charge(order, extend).then(
        () => client.xack(ORDERS, GROUP, id),
        () => client.call("XNACK", ORDERS, GROUP, "FAIL", "IDS", 1, id),
      );
    }
  }
}

async function isDrained() {
  const [group] = /** @type {unknown[][]} */ (await client.xinfo("GROUPS", ORDERS));
  const { pending, lag } = toObject(group);
  return pending === 0 && lag === 0;
}

/**
 * The IDs of the entries that have this field.
 * @param {string} key
 * @param {string} field
 * @param {string} value
 */
async function search(key, field, value) {
  const ids = [];
  for (let cursor = "-"; cursor !== "0-0"; ) {
    const [next, entries] = /** @type {[string, Entry[]]} */ (
      await client.call("XSEARCH", key, cursor, "+", "WHERE", field, value)
    );
    ids.push(...entries.map(([id]) => id));
    cursor = next;
  }
  return ids;
}

async function main() {
  await client.del(ORDERS, DEAD);
  await client.xgroup("CREATE", ORDERS, GROUP, 0, "MKSTREAM");
  await client.call("XPOLICY", "SETGROUP", ORDERS, GROUP, "ACKWAIT", 1000, "BACKOFF", 100, 5000);
  await client.call("XPOLICY", "SETGROUP", ORDERS, GROUP, "MAXDELIVERIES", 3, "DEADLETTER", DEAD);
  for (const [order, pay] of [["1001", "card"], ["1002", "bank"], ["1003", "invoice"]]) {
    await client.xadd(ORDERS, "*", "order", order, "pay", pay);
  }

  await read("worker-1"); // It takes 1001, and is never heard from again.
  const billing = new Billing();
  await work("worker-2", billing);
  console.log("charged during the outage:", ...[...billing.charged].sort());

  billing.isBankDown = false;
  const [letter] = await search(DEAD, "order", "1002");
  console.log(`attempts before 1002 became a dead letter: ${billing.attempts["1002"]}`);
  console.log(`redriven: ${await client.call("XREDRIVE", DEAD, "IDS", 1, letter)}`);
  await work("worker-2", billing);
  console.log("charged in the end:", ...[...billing.charged].sort());
}

main().finally(() => client.disconnect());
