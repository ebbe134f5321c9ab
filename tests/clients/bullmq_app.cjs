// BullMQ's producers, workers and listeners carry on while the daemon is killed under them.
const assert = require("node:assert/strict");
const { FlowProducer, Queue, QueueEvents, UnrecoverableError, Worker } = require("bullmq");
const { address: connection, crashDaemon, until } = require("./harness.cjs");

const JOBS = 400;
const HOUR = 3_600_000;
const KINDS = [{}, { delay: 200 }, { priority: 3 }, { lifo: true }, { attempts: 3, backoff: 50 }];

async function work(job) {
  if (job.name === "doomed") throw new UnrecoverableError("no such order");
  if (job.name === "sum") {
    return Object.values(await job.getChildrenValues()).reduce((sum, part) => sum + part);
  }
  if (job.opts.attempts > 1 && job.attemptsMade === 0) throw new Error("try again");
  await job.updateProgress(50);
  return job.data.number ** 2;
}

async function main() {
  const queue = new Queue("orders", { connection });
  const flows = new FlowProducer({ connection });
  const events = new QueueEvents("orders", { connection, lastEventId: "0" });
  const [announced, completed, repeated] = [[], new Set(), []];
  events.on("completed", ({ jobId }) => announced.push(jobId));

  // A job whose delivery was cut off comes back when its lock has run out.
  const recovery = { lockDuration: 2000, stalledInterval: 500, maxStalledCount: 100 };
  const workers = [1, 2].map(() => {
    const worker = new Worker("orders", work, { connection, concurrency: 5, ...recovery });
    worker.on("active", (job) => completed.has(job.id) && repeated.push(job.id));
    return worker.on("completed", (job) => completed.add(job.id));
  });
  const parts = [...workers, events, flows, queue];
  for (const part of parts) part.on("error", (error) => console.error(error.message));

  // Whatever is set up here must still be there after the crash.
  const once = { delay: HOUR, deduplication: { id: "reminder" } };
  const reminder = await queue.add("square", { number: 12 }, once);
  await queue.upsertJobScheduler("yearly", { pattern: "0 0 1 1 *", startDate: Date.now() + HOUR });
  const doomed = await queue.add("doomed", {});
  const child = (number, delay) => ({
    name: "square",
    queueName: "orders",
    data: { number },
    opts: { delay },
  });
  const children = [child(3, 0), child(4, HOUR)];
  const flow = await flows.add({ name: "sum", queueName: "orders", children });
  await until("a failure", () => doomed.isFailed());

  // An add that the crash cuts off is sent again, and its ID keeps it from counting twice.
  let crash;
  for (let number = 0; number < JOBS; number++) {
    const options = { jobId: `job-${number}`, ...KINDS[number % KINDS.length] };
    await queue.add("square", { number }, options);
    if (number === JOBS / 2) crash = crashDaemon();
  }
  await crash;

  assert.equal((await queue.add("square", { number: 13 }, once)).id, reminder.id);
  assert.equal(await flow.job.getState(), "waiting-children");
  await reminder.promote();
  await flow.children[1].job.promote();
  const total = JOBS + 4;
  await until("every job", async () => (await queue.getCompletedCount()) === total);
  await until("every event", () => announced.length >= total);

  const result = async (id) => (await queue.getJob(id)).returnvalue;
  for (let number = 0; number < JOBS; number++) {
    assert.equal(await result(`job-${number}`), number ** 2);
  }
  assert.deepEqual([await result(reminder.id), await result(flow.job.id)], [144, 25]);
  assert.equal((await queue.getJob(doomed.id)).failedReason, "no such order");
  assert.equal((await queue.getJobScheduler("yearly")).pattern, "0 0 1 1 *");
  assert.deepEqual([announced.length, new Set(announced).size, repeated], [total, total, []]);
  const counts = await queue.getJobCounts("active", "waiting", "delayed", "failed");
  assert.deepEqual([counts.active, counts.waiting, counts.delayed, counts.failed], [0, 0, 1, 1]);

  assert.equal((await queue.clean(0, 10, "completed")).length, 10);
  await Promise.all([...workers, events].map((part) => part.close()));
  await queue.obliterate();
  await Promise.all([flows.close(), queue.close()]);
}

main();
