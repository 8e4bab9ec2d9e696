// The past runs.

const RUN_TONES = { valid: "good", invalid: "bad", unfinished: "warn", unreadable: "bad" };
const MAX_LISTED = 1000;
let listed = 10;
let listedFor;

/** Lists again whenever a run has begun or ended. */
function showRuns({ status }) {
  const latest = `${status.state} ${status.result?.run_file}`;
  if (latest === listedFor) return;
  listedFor = latest;
  listRuns().catch(() => (listedFor = undefined));
}

async function listRuns() {
  const runs = await (await request(`runs?limit=${listed}`, { patient: true })).json();
  byId("runs").replaceChildren(...runs.map(runRow));
  byId("no-runs").hidden = runs.length > 0;
  byId("more").hidden = runs.length < listed || listed === MAX_LISTED;
}

function runRow(run) {
  const started = new Date(run.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const finished = run.state === "valid" || run.state === "invalid";
  const path = `runs/${encodeURIComponent(run.name)}`;
  const what = run.problem ? run.name : `${run.sample} by ${run.method}, ${rounded(run.instrument_seconds, 3)} s`;
  return element(
    "li",
    {},
    element(
      "span",
      {},
      element("span", { className: "value" }, finished ? `${concentrationOf(run)} ${analyteOf(run)} ` : ""),
      element("span", { className: RUN_TONES[run.state] }, run.state === "invalid" ? "not valid" : run.state),
    ),
    element("span", {}, what),
    element("span", { className: "quiet" }, [started, ...run.flags.map(flagName)].join(" · ")),
    element(
      "span",
      { className: "links" },
      finished ? fileLink("Report", `${path}/report`, `${run.name}.html`) : "",
      fileLink("File", path, `${run.name}.h5`),
    ),
  );
}

/** A link cannot carry the token, so where reading needs one the page fetches the file and saves it. */
function fileLink(text, path, fileName) {
  const link = element("a", { href: path, target: "_blank" }, text);
  link.onclick = async (event) => {
    event.preventDefault();
    if (!(await readingNeedsToken)) return open(path, "_blank", "noopener");
    link.textContent = "Wait…";
    await attempt(async () => {
      const href = URL.createObjectURL(await (await request(path, { patient: true })).blob());
      element("a", { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
    link.textContent = text;
  };
  return link;
}

const readingNeedsToken = fetch("healthz").then((reply) => !reply.ok, () => true);

byId("more").onclick = () => {
  listed = Math.min(4 * listed, MAX_LISTED);
  attempt(listRuns);
};
