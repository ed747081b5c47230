// Keeps the page current. An event is only a prompt to read the state again, so one
// that is lost or repeated changes nothing that is shown.

import { Feed } from "./api.js";

// Some things change with no event, such as the work that a drain waits for.
const resync = 3000;
const shortestRest = 200;
const retry = 1000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/**
 * Calls refresh now and whenever the fleet may have changed, until the signal is
 * aborted. onChange gets the error that keeps the page from being current, if any.
 * It returns a function that asks for a refresh at once.
 */
export function follow({ signal, refresh, onChange }) {
  const errors = {};
  const report = (source, error) => {
    errors[source] = error;
    if (!signal.aborted) onChange(errors.refresh ?? errors.stream);
  };
  let prompted = Promise.withResolvers();
  let hurried = Promise.withResolvers();
  const prompt = () => prompted.resolve();

  async function keepReading() {
    while (!signal.aborted) {
      [prompted, hurried] = [Promise.withResolvers(), Promise.withResolvers()];
      const began = performance.now();
      report("refresh", await refresh().catch((error) => error));
      // The larger the fleet, the longer the rest, which spares the API and the browser.
      const rest = Math.max(shortestRest, 2 * (performance.now() - began));
      const due = Promise.all([sleep(Math.min(rest, 10_000)), Promise.race([prompted.promise, sleep(resync)])]);
      await Promise.race([due, hurried.promise]);
    }
  }

  async function keepListening() {
    const feed = new Feed("events");
    const onOpen = () => {
      report("stream", undefined);
      prompt();
    };
    while (!signal.aborted) {
      const error = await feed.read({ signal, onOpen, onEvent: prompt }).catch((error) => error);
      report("stream", error ?? new Error("the event stream ended"));
      prompt();
      await sleep(retry);
    }
  }

  keepReading();
  keepListening();
  return () => hurried.resolve();
}
