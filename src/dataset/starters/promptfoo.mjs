// The model and the scorers, in the forms that promptfoo loads.
import { ask, modelName } from "./model.mjs";
import { gradeRecording, scoreAnswer } from "./scoring.mjs";

export default class Model {
  id() {
    return modelName ?? "model";
  }

  async callApi(_prompt, context) {
    return { output: JSON.stringify(await ask(context.vars.request)) };
  }
}

export function matchesRecording(output, context) {
  const score = scoreAnswer(output, context.vars.reference);
  return { pass: score === 1, score, reason: score === 1 ? "It matches the recording" : "It differs from the recording" };
}

export async function gradesRecording(output) {
  const { score, reason } = await gradeRecording(output);
  return { pass: score === 1, score, reason };
}
