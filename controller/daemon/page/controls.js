// Start, stop, the queue and the token's form.

let shownQueue;

/** Does what the user asked for, and says so if that failed. */
async function attempt(action) {
  say("message", "");
  try {
    await action();
  } catch (error) {
    if (error.status === 401) {
      showLock();
      byId("token").focus();
    }
    const why = error.status === 401 ? "it needs the right token" : error.status ? error.message : "no answer came";
    say("message", `Not done: ${why}.`);
    scrollTo(0, 0);
  }
  pollSoon();
}

function showLock() {
  byId("unlock").hidden = Boolean(token);
  byId("forget").hidden = !token;
  byId("unlock-why").textContent = byId("panels").hidden ? "This instrument needs its token." : "Start and Stop need the token.";
}

function unlock(text) {
  keepToken(text);
  showLock();
  return attempt(() => request("token/check", { method: "POST" }));
}

async function describeInstrument() {
  const instrument = await request("instrument").then(
    (reply) => reply.json(),
    (error) => (error.status === 404 ? null : Promise.reject(error)), // `measure --serve` starts nothing
  );
  byId("measure").hidden = !instrument;
  if (!instrument) return;
  const { sample, rig, backend, simulated, calibration, methods, matrix } = instrument;
  const parts = [sample, rig, simulated ? "simulated" : backend, calibration];
  say("instrument", parts.filter(Boolean).join(" · "));
  if (`${[...byId("method").options].map((option) => option.value)}` === `${methods}`) return;
  byId("method").replaceChildren(...methods.map((name) => element("option", { value: name }, name)));
  Object.assign(byId("matrix"), { value: matrix, disabled: Boolean(calibration) });
}

function showQueue({ queue }) {
  if (JSON.stringify(queue) === shownQueue) return; // a button that is replaced under a finger loses the tap
  shownQueue = JSON.stringify(queue);
  byId("start").textContent = queue.length ? "Add to queue" : "Start";
  const rows = queue.map(({ id, state, order }) => {
    const goal = order.precision ? `to ${rounded(100 * order.precision, 3)}%` : order.seconds ? `for ${order.seconds} s` : "";
    const onclick = () => attempt(() => request(`measurements/${id}`, { method: "DELETE" }));
    return element(
      "li",
      {},
      element("span", {}, `${id}. ${order.method} ${goal} `, element("small", {}, state)),
      element("button", { className: "plain", onclick }, state === "running" ? "Abort" : "Cancel"),
    );
  });
  byId("queue").replaceChildren(...rows);
}

byId("stop").onclick = () => attempt(() => request("stop", { method: "POST" }));

byId("goal").onchange = () => {
  const timed = byId("goal").value === "seconds";
  byId("amount-name").textContent = timed ? "Seconds" : "Standard error, %";
  byId("amount").value = timed ? "10" : "0.1";
};

byId("amount").oninput = () => byId("amount").setCustomValidity("");

byId("order").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("amount").value.trim();
  const amount = Number(typed.replace(",", ".")); // many a phone's keypad has only the comma
  if (!(amount > 0 && amount < Infinity) || /^[1-9]\d*,\d{3}$/.test(typed)) {
    byId("amount").setCustomValidity("Give a number above zero, with no thousands separator.");
    return byId("amount").reportValidity();
  }
  const goal = byId("goal").value === "seconds" ? { seconds: amount } : { precision: amount / 100 };
  const body = { method: byId("method").value, matrix: byId("matrix").value, ...goal };
  attempt(() => request("measurements", { method: "POST", body }));
};

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  unlock(byId("token").value);
  byId("token").value = "";
};

byId("forget").onclick = () => {
  keepToken("");
  location.reload();
};
