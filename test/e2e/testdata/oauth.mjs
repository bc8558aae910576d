// Connects the TypeScript SDK by OAuth, given only MCP_URL. It prints the consent URL and reads the authorization
// code. After that it runs each line of its input as one of `commands`, and prints the result as a line of JSON.
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { MCP_URL, REDIRECT_URL, HIDE_CHALLENGE } = process.env;
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const say = (value) => console.log(JSON.stringify(value));
const hear = async () => (await lines.next()).value;

const saved = {};
const authProvider = {
  redirectUrl: REDIRECT_URL,
  clientMetadata: {
    client_name: "Desk chat",
    redirect_uris: [REDIRECT_URL],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  },
  state: () => "the state",
  clientInformation: () => saved.client,
  saveClientInformation: (client) => (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => (saved.verifier = verifier),
  redirectToAuthorization: (url) => (saved.consent = url),
  invalidateCredentials: () => delete saved.tokens,
};

let statuses = [];
let refreshCount = 0;
/** @type {(() => Promise<void>) | undefined} */
let beforeRefresh;
const streamRequest = Promise.withResolvers();
/** @type {typeof fetch} */
async function observed(url, init) {
  if (init?.body instanceof URLSearchParams && init.body.has("refresh_token")) await beforeRefresh?.();
  const response = await fetch(url, init);
  if (String(url) === MCP_URL && init.method === "GET") streamRequest.resolve();
  if (String(url) === MCP_URL && init.method === "POST") statuses.push(response.status);
  const headers = new Headers(response.headers);
  if (HIDE_CHALLENGE === "true") headers.delete("WWW-Authenticate");
  return new Response(response.body, { status: response.status, headers });
}
const transport = () => new StreamableHTTPClientTransport(new URL(MCP_URL), { authProvider, fetch: observed });
const newClient = () => new Client({ name: "test", version: "1" });
const unauthorized = (promise) =>
  promise.then(
    () => Promise.reject(new Error("the request was allowed")),
    (error) => error instanceof UnauthorizedError || Promise.reject(error),
  );

const first = transport();
await unauthorized(newClient().connect(first));
say({ consent: saved.consent });
await first.finishAuth(await hear());

const client = newClient();
await client.connect(transport());
// The SDK asks for a stream in the background. If the token expired first, that request would refresh it too.
await streamRequest.promise;
const update = (id) => client.callTool({ name: "update_contract", arguments: { contract_id: id, notes: "x" } });

/** @type {Record<string, (argument: string) => Promise<object>>} */
const commands = {
  async listAndCall() {
    const list = await client.listTools();
    return { list, allowed: await update("c-1"), refused: await update("c-9"), tokens: saved.tokens };
  },
  // To a client, an expired token is one that gets a 401.
  async invalidateAccessToken() {
    saved.tokens = { ...saved.tokens, access_token: "expired" };
    return {};
  },
  // Every call must get a 401. No refresh is sent until all are ready, so that all carry the same refresh token.
  async callInParallel(callCount) {
    const barrier = Promise.withResolvers();
    refreshCount = 0;
    beforeRefresh = () => {
      if (++refreshCount === Number(callCount)) barrier.resolve();
      return barrier.promise;
    };
    const calls = Array.from({ length: Number(callCount) }, () => client.callTool({ name: "get_contract", arguments: { contract_id: "c-1" } }));
    const results = await Promise.all(calls);
    beforeRefresh = undefined;
    return { refreshCount, successCount: results.filter((result) => !result.isError).length, tokens: saved.tokens };
  },
  async expectUnauthorized() {
    statuses = [];
    await unauthorized(update("c-1"));
    return { statuses, tokens: saved.tokens ?? null };
  },
};
say({ connected: true });
for await (const line of lines) {
  const [name, argument] = line.split(" ");
  say(await commands[name](argument));
}
await client.close();
