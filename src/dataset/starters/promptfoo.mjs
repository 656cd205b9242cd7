// The model and the scorers, in the forms that promptfoo loads. It looks for them all on the default export.
import { ask, modelName } from "./model.mjs";
import { gradeRecording, scoreAnswer } from "./scoring.mjs";

export default class Model {
  id() {
    return modelName ?? "model";
  }

  async callApi(_prompt, context) {
    return { output: JSON.stringify(await ask(context.vars.request)) };
  }

  static matchesRecording(output, context) {
    const score = scoreAnswer(output, context.vars.reference);
    return { pass: score === 1, score, reason: `It ${score === 1 ? "matches" : "differs from"} the recording` };
  }

  static async gradesRecording(output) {
    const { score, reason } = await gradeRecording(output);
    return { pass: score === 1, score, reason };
  }
}
