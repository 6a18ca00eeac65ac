// What the test and the benchmark share: many jobs, added at once and each run exactly once.

import assert from "node:assert/strict";

import { Queue, Worker } from "bullmq";

const CONCURRENCY = 50;

/**
 * @param {string | undefined} port
 * @param {string} [prefix]
 */
export function optionsFor(port, prefix = "bull") {
  assert.ok(port, "the first argument is a port");
  return { connection: { host: "127.0.0.1", port: Number(port) }, prefix };
}

/**
 * @param {string} name
 * @param {ReturnType<typeof optionsFor>} options
 * @param {number} count
 * @param {import("bullmq").JobsOptions} opts
 */
export async function drain(name, options, count, opts) {
  const queue = new Queue(name, options);
  await queue.addBulk(Array.from({ length: count }, (_, data) => ({ name, data, opts })));

  /** @type {number[]} */
  const done = [];
  /** @type {Worker<number, number>} */
  const worker = new Worker(name, (job) => Promise.resolve(job.data), {
    ...options,
    concurrency: CONCURRENCY,
  });
  await new Promise((resolve, reject) => {
    worker.on("completed", (_, result) => {
      if (done.push(result) === count) resolve(undefined);
    });
    worker.on("failed", (_, error) => {
      reject(error);
    });
    worker.on("error", reject);
  });
  await worker.close();

  assert.equal(new Set(done).size, count);
  const counts = await queue.getJobCounts("completed", "active", "delayed", "failed");
  assert.deepEqual(counts, { completed: count, active: 0, delayed: 0, failed: 0 });
  await queue.obliterate();
  await queue.close();
}
