// Requests to the daemon. The token lasts as long as the tab, and never stays in the address.

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Takes the token from the printed address, or from the token alone. */
export function keepToken(text) {
  sessionStorage.setItem("token", encodeURIComponent(text.replace(/^.*token=/, "").trim()));
}

async function request(path, query, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const address = `api/${path}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { headers, ...options }).catch(() => {
    throw new ApiError(0, "the daemon does not answer");
  });
  if (response.status === 413) throw new ApiError(413, "it is too large");
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response;
}

export const get = async (path, query) => (await request(path, query)).json();

export const getPicture = async (kind, query) => (await request(`pictures/${kind}`, query)).blob();

export async function post(path, value, query) {
  const body = value instanceof Blob ? value : JSON.stringify(value);
  return (await request(path, query, { method: "POST", body })).json();
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** For requests that will be made again. The health line reports a daemon that is away. */
export function tolerate(error) {
  if (!(error instanceof ApiError)) reportError(error);
}

/** Repeats `step` while the tab is in view. */
export async function poll(signal, milliseconds, step) {
  while (!signal.aborted) {
    if (!document.hidden) await step().catch(tolerate);
    await sleep(milliseconds);
  }
}
