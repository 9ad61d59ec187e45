// Requests to the daemon. The token lasts as long as the tab, and never stays in the address.

// Milliseconds until a request is given up. A change may wait for Kafka, and a photo for its link.
const [READING, WRITING, PER_BYTE] = [8_000, 60_000, 0.1];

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

async function request(path, query, patience, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const address = `api/${path}?${new URLSearchParams(query)}`;
  const signal = AbortSignal.timeout(Math.ceil(patience));
  const away = () => Promise.reject(new ApiError(0, "the daemon does not answer"));
  const response = await fetch(address, { headers, signal, ...options }).catch(away);
  if (response.status === 413) throw new ApiError(413, "it is too large");
  if (!response.ok) throw new ApiError(response.status, await response.text().catch(away));
  const isPicture = response.headers.get("Content-Type").startsWith("image/");
  return (isPicture ? response.blob() : response.json()).catch(away);
}

export const get = (path, query) => request(path, query, READING);

// A page of pictures must not keep the daemon's health waiting for a connection.
export const getPicture = (kind, query) =>
  request(`pictures/${kind}`, query, WRITING, { priority: "low" });

export function post(path, value, query) {
  const body = value instanceof Blob ? value : JSON.stringify(value);
  return request(path, query, WRITING + PER_BYTE * (body.size ?? 0), { method: "POST", body });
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
