#!/usr/bin/env node
// A handler in Node that writes FILE.br beside each file, for a web server to send.
//
//     handler = ["node", "/srv/app/compress.js"];
//     $ find /srv/www -name '*.css' | wpctl map --text -p compress
//     {"path":"/srv/www/site.css.br","from":18211,"to":3094}
"use strict";

const fs = require("node:fs");
const readline = require("node:readline");
const zlib = require("node:zlib");

/**
 * @param {unknown} path
 * @returns {Promise<{path: string, from: number, to: number}>}
 */
async function compress(path) {
  if (typeof path !== "string") throw new Error("the payload must be a path");
  const plain = await fs.promises.readFile(path);
  const packed = zlib.brotliCompressSync(plain);

  // A job can come twice, or be cut short, so the file appears whole or not at all.
  const temporary = `${path}.br.${process.pid}`;
  await fs.promises.writeFile(temporary, packed);
  await fs.promises.rename(temporary, `${path}.br`);
  return { path: `${path}.br`, from: plain.length, to: packed.length };
}

/** @param {object} message */
function send(message) {
  fs.writeFileSync(4, JSON.stringify(message) + "\n");
}

async function main() {
  send({ ready: true });
  for await (const line of readline.createInterface({ input: fs.createReadStream("", { fd: 3 }) })) {
    /** @type {{id: number, attempt: number, payload: unknown}} */
    const { id, payload } = JSON.parse(line);
    send(await compress(payload).then((result) => ({ id, result }), (error) => ({ id, error: error.message })));
  }
}

main();
