// The model. To use another kind, rewrite `ask`.
// EVAL_MODEL names it. OPENAI_BASE_URL is any server with OpenAI's chat API, and OPENAI_API_KEY its key.
export const modelName = process.env.EVAL_MODEL;

/** Sends OpenAI-style messages and tools, and returns the reply as `{ content, tool_calls }`. */
export async function ask({ messages, tools = [] }) {
  if (!modelName) throw new Error("Set EVAL_MODEL to the name of a model, or rewrite `ask` in model.mjs.");
  const server = (process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1").replace(/\/$/, "");
  const response = await fetch(`${server}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY ?? ""}` },
    body: JSON.stringify({ model: modelName, messages, ...(tools.length > 0 && { tools }) }),
  });
  if (!response.ok) throw new Error(`${server} answered ${response.status}: ${await response.text()}`);
  const { content, tool_calls } = (await response.json()).choices[0].message;
  return { content: content ?? "", tool_calls: tool_calls ?? [] };
}
