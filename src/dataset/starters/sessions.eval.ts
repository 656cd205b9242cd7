// Grades recordings. Run it with: npx evalite run
// With EVAL_MODEL set, that model reads each one (see model.mjs). Without, a rule checks that it ran to its end.
// The task returns each input as a JSON string, which is what swarm-tools' scorers take.
import { readFileSync } from "node:fs";
import { evalite } from "evalite";
import { gradeRecording } from "./scoring.mjs";

const files: string[] = FILES;

for (const file of files) {
  evalite(`Recorded sessions: ${file}`, {
    data: async () => JSON.parse(readFileSync(new URL(file, import.meta.url), "utf8")),
    task: async (input) => JSON.stringify(input),
    scorers: [
      {
        name: "Grader",
        scorer: async ({ output }) => {
          const { score, reason } = await gradeRecording(output);
          return { score, metadata: { reason } };
        },
      },
    ],
  });
}
