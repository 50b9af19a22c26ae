// Reads a range and a bearing from each line, and prints the target's position and velocity. Put it beside tracker.mjs.
import { createInterface } from "node:readline";

import { load } from "./tracker.mjs";

const tracker = await load();
const mean = Float32Array.of(9, 5, 0, 0);
const covariance = Float32Array.of(1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1);
for await (const line of createInterface({ input: process.stdin })) {
  tracker.run(mean, covariance, line.trim().split(/\s+/).map(Number));
  console.log(mean.join(" "));
}
