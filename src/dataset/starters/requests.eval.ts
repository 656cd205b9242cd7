// Sends recorded requests to a model (see model.mjs), and holds its answers against the recording.
// Run it with: EVAL_MODEL=NAME npx evalite run
import { readFileSync } from "node:fs";
import { evalite } from "evalite";
import { ask } from "./model.mjs";
import { scoreAnswer } from "./scoring.mjs";

const files: string[] = FILES;

for (const file of files) {
  evalite(`Recorded requests: ${file}`, {
    data: async () => JSON.parse(readFileSync(new URL(file, import.meta.url), "utf8")),
    task: async (input) => ask(input),
    scorers: [{ name: "Matches the recording", scorer: ({ output, expected }) => scoreAnswer(output, expected) }],
  });
}
