// Does real work with BullMQ under its default settings: `node jobs.js PORT [PREFIX]`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { argv } from "node:process";

import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

import { drain, optionsFor } from "./drain.js";

const options = optionsFor(argv[2], argv[3]);

/**
 * Runs `body` on a new queue whose jobs go to `processor`.
 * @template Data, Result
 * @param {string} name
 * @param {import("bullmq").Processor<Data, Result>} processor
 * @param {(queue: Queue, events: QueueEvents) => Promise<void>} body
 */
async function withQueue(name, processor, body) {
  const queue = new Queue(name, options);
  const events = new QueueEvents(name, { ...options, lastEventId: "0" });
  const worker = new Worker(name, processor, options);
  worker.on("error", assert.ifError);
  await body(queue, events);
  await Promise.all([worker.close(), events.close()]);
  await queue.obliterate();
  await queue.close();
}

async function delayedJobsRunWhenDue() {
  /** @type {string[]} */
  const order = [];
  /** @param {import("bullmq").Job} job */
  const note = (job) => {
    order.push(job.name);
    return Promise.resolve(Date.now() - job.timestamp);
  };
  await withQueue("delayed", note, async (queue, events) => {
    const delays = [600, 200, 400];
    const timestamp = Date.now();
    await queue.pause();
    const jobs = await queue.addBulk(
      delays.map((delay) => ({ name: String(delay), data: {}, opts: { delay, timestamp } })),
    );
    await queue.resume();
    for (const job of jobs) {
      assert.ok(Number(await job.waitUntilFinished(events)) >= Number(job.name));
    }
    assert.deepEqual(order, ["200", "400", "600"]);
  });
}

async function failedJobsAreRetried() {
  /** @param {import("bullmq").Job} job */
  const succeedThirdTime = (job) =>
    job.attemptsMade < 2 ? Promise.reject(new Error("not yet")) : Promise.resolve(job.attemptsMade);
  await withQueue("retries", succeedThirdTime, async (queue, events) => {
    const backoff = { type: "exponential", delay: 20 };
    const patient = await queue.add("patient", {}, { attempts: 3, backoff });
    assert.equal(await patient.waitUntilFinished(events), 2);
    const hasty = await queue.add("hasty", {}, { attempts: 2 });
    await assert.rejects(hasty.waitUntilFinished(events), /not yet/);
    assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 1, failed: 1 });
  });
}

async function parentsGetTheResultsOfTheirChildren() {
  /** @param {import("bullmq").Job<number>} job */
  const addUp = async (job) => {
    /** @type {Record<string, number>} */
    const parts = await job.getChildrenValues();
    return Object.values(parts).reduce((sum, part) => sum + part, job.data);
  };
  /**
   * @param {number} depth
   * @returns {import("bullmq").FlowJob}
   */
  const tree = (depth) => ({
    name: "node",
    queueName: "flows",
    data: 1,
    children: depth > 0 ? [1, 2, 3].map(() => tree(depth - 1)) : [],
  });
  await withQueue("flows", addUp, async (_, events) => {
    const producer = new FlowProducer(options);
    const root = await producer.add(tree(3));
    assert.equal(await root.job.waitUntilFinished(events), 1 + 3 + 9 + 27);
    await producer.close();
  });
}

/** Promoting that many at once takes one script thousands of calls. */
async function thousandsOfDelayedJobsComeDueTogether() {
  await drain("crowd", options, 5000, { delay: 300, timestamp: Date.now() });
}

async function prioritiesAndProgressAreKept() {
  const queue = new Queue("priorities", options);
  await queue.addBulk([3, 1, 2].map((priority) => ({ name: "job", data: {}, opts: { priority } })));
  /** @type {unknown[]} */
  const order = [];
  const worker = new Worker("priorities", (job) => job.updateProgress(job.priority), options);
  worker.on("progress", (_, progress) => order.push(progress));
  await once(worker, "drained");
  assert.deepEqual(order, [1, 2, 3]);
  await worker.close();
  await queue.obliterate();
  await queue.close();
}

await delayedJobsRunWhenDue();
await failedJobsAreRetried();
await parentsGetTheResultsOfTheirChildren();
await prioritiesAndProgressAreKept();
await drain("bulk", options, 5000, {});
await thousandsOfDelayedJobsComeDueTogether();
