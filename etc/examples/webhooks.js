#!/usr/bin/env node
// A handler in Node that posts many webhooks at once. A cancel or a timeout aborts only its own request.
//
//     handler = ["node", "/srv/app/webhooks.js"]; concurrency = 100; job_timeout = "10s";
//     $ wpctl run -p webhooks --payload '{"url": "https://example.com/hook", "event": {"paid": 1841}}'
//     200
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");

/** @typedef {{id: number, payload: {url: string, event: unknown}, context: {uid: string}}} Job */

/**
 * Returns the members of the job's answer.
 * @param {Job} job
 * @param {AbortSignal} signal
 * @returns {Promise<object>}
 */
async function post({ payload, context }, signal) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": context.uid };
  const response = await fetch(payload.url, { method: "POST", headers, body: JSON.stringify(payload.event), signal });
  await response.body?.cancel();

  if (response.ok) return { result: response.status };
  if (response.status === 429) {
    const seconds = Number(response.headers.get("Retry-After")); // it may also be a date
    return { retry_after: seconds > 0 ? Math.min(seconds, 3600) : 5, throttle: true };
  }
  return { error: `the server answered ${response.status}`, retry: response.status >= 500 };
}

/** @param {object} message */
function send(message) {
  fs.writeFileSync(4, JSON.stringify(message) + "\n");
}

/** @type {Map<number, AbortController>} */
const running = new Map();

/**
 * Every job gets an answer, even one that was cancelled.
 * @param {Job} job
 */
async function work(job) {
  const controller = new AbortController();
  running.set(job.id, controller);
  const answer = await post(job, controller.signal).catch((error) => ({ error: String(error.cause ?? error) }));
  running.delete(job.id);
  send({ id: job.id, ...answer });
}

send({ ready: true, features: ["cancel", "context"] });
readline.createInterface({ input: new net.Socket({ fd: 3, writable: false }) }).on("line", (line) => {
  const message = JSON.parse(line);
  if ("cancel" in message) running.get(message.cancel)?.abort();
  else work(message);
});
