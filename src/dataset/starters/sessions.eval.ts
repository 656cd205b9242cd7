// A starting point. Run it with: npx evalite run
// The task returns each input as a JSON string, which is what swarm-tools' scorers take.
import { readFileSync } from "node:fs";
import { evalite } from "evalite";

const files: string[] = FILES;

for (const file of files) {
  evalite(`Recorded sessions: ${file}`, {
    data: async () => JSON.parse(readFileSync(new URL(file, import.meta.url), "utf8")),
    task: async (input) => JSON.stringify(input),
    scorers: [
      {
        name: "Is the expected session",
        scorer: ({ output, expected }) => (JSON.parse(output).session_id === expected.session_id ? 1 : 0),
      },
    ],
  });
}
