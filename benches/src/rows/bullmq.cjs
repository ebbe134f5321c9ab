// Adds and works jobs for a time, then prints how many were completed and in how many seconds.
const { Queue, Worker } = require("bullmq");

const CONCURRENCY = 50;
const IN_FLIGHT = 200;
const PATIENCE_MS = 120_000;

const [port, milliseconds] = process.argv.slice(1).map(Number);
const connection = { host: "127.0.0.1", port };

function fail(error) {
  console.error(error);
  process.exit(1);
}

async function main() {
  const queue = new Queue("orders", { connection });
  const options = { connection, concurrency: CONCURRENCY };
  const worker = new Worker("orders", async (job) => job.data.number, options);
  queue.on("error", fail);
  worker.on("error", fail).on("failed", (_, error) => fail(error));
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  setTimeout(fail, milliseconds + PATIENCE_MS, "the jobs were not completed");

  // Each completed job is replaced by a new one, so the queue neither grows nor runs dry.
  let [added, completed] = [0, 0];
  const started = performance.now();
  const add = () => queue.add("order", { number: added++ }).catch(fail);
  worker.on("completed", () => {
    const elapsed = performance.now() - started;
    completed++;
    if (elapsed < milliseconds) {
      add();
    } else if (completed === added) {
      process.stdout.write(JSON.stringify([completed, elapsed / 1000]), () => process.exit(0));
    }
  });
  for (let left = IN_FLIGHT; left > 0; left--) add();
}

main().catch(fail);
