// The worker finishes its job after the first TERM, and dies of a second.
let stopping = false;
process.once("SIGTERM", () => (stopping = true));

const post = async (url) => (await fetch(url, { method: "POST" })).text();
while (!stopping) {
  const piece = await post(`${process.env.QUEUE_URL}/next`);
  if (piece) {
    await post(`${piece}/do`);
    await post(`${piece}/done`);
  }
}
