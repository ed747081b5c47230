// The HTTP API, and the token for it, which is kept for as long as the tab is open.

const tokenKey = "drover-token";
const patience = 30_000;
// A stream that lives says so every 15 s.
const silenceLimit = 40_000;

/** A Problem is the API's refusal. Any other error means that it could not be reached. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether asking again would bring the same answer. */
  get final() {
    return this.status < 500 && this.status !== 429;
  }
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const keepToken = (token) => sessionStorage.setItem(tokenKey, encodeURIComponent(token.trim()));
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

/** A template tag for paths, in which each value stays one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

let skew = 0;

/** The time by the API's clock, to within a few seconds. */
export const now = () => Date.now() + skew;

async function call(url, { headers, signal = AbortSignal.timeout(patience), method }) {
  const response = await fetch(`v1/${url}`, {
    method,
    signal,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}`, ...headers },
  });
  const ahead = Date.parse(response.headers.get("Date")) - Date.now();
  skew = Math.abs(ahead) > 3000 ? ahead : 0;
  if (response.ok) return response;
  // A proxy's errors are not JSON.
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `the answer was ${response.status}`);
}

export const get = async (url) => (await call(url, {})).json();

/** Gives a command. Those that begin a release do so only once for each key. */
export async function post(url, key) {
  const response = await call(url, { method: "POST", headers: { "Idempotency-Key": key } });
  return response.status === 204 ? {} : response.json();
}

/** A Feed reads server-sent events, and goes on each time from where it left off. */
export class Feed {
  #url;
  #lastID;

  constructor(url) {
    this.#url = url;
  }

  /** Reads until the stream ends. EventSource would do, if it could send a token. */
  async read({ signal, onOpen, onEvent }) {
    const silence = new AbortController();
    const watch = () => setTimeout(() => silence.abort(new Error("the event stream went silent")), silenceLimit);
    let watchdog = watch();
    try {
      const response = await call(this.#url, {
        headers: this.#lastID && { "Last-Event-ID": this.#lastID },
        signal: AbortSignal.any([silence.signal, signal].filter(Boolean)),
      });
      onOpen?.();
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let unread = "", part; !(part = await reader.read()).done; ) {
        clearTimeout(watchdog);
        watchdog = watch();
        const messages = (unread + part.value).split("\n\n");
        unread = messages.pop();
        for (const message of messages) this.#take(message, onEvent);
      }
    } finally {
      clearTimeout(watchdog);
    }
  }

  #take(message, onEvent) {
    const lines = message.split("\n");
    const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
    const data = field("data: ");
    if (data) onEvent(JSON.parse(data));
    this.#lastID = field("id: ") ?? this.#lastID;
  }
}
