// The state, the result and the figures under it.

const STATES = { idle: ["Idle", "quiet"], measuring: ["Measuring", "busy"], fault: ["Fault", "bad"] };

// Each is a name, and what to show of a run: text, elements, or nothing to leave it out.
const READOUTS = [
  ["Instrument time", ({ result }) => `${result.instrument_seconds.toFixed(1)} s`],
  ["Missed ticks", ({ result }) => `${result.missed_ticks.toLocaleString("en")} of ${result.ticks.toLocaleString("en")}`],
  ["Lost readings", ({ result }) => result.lost_samples > 0 && result.lost_samples.toLocaleString("en")],
  ["Coil heat", ({ live, state }) => heatReadout(live.coil_heat / live.coil_heat_limit, state === "measuring")],
  ["Field lock", ({ result }) => result.lock && lockReadout(result.lock)],
  ["All atoms", ({ result }) => result.components.length > 1 && `${withError(result.atoms_mM, result.atoms_std_error_mM)} mM`],
  ["Element", ({ result }) => result.element_mg_per_l !== null && `${rounded(result.element_mg_per_l, 4)} mg/L ${result.element}`],
  ["95% interval", ({ result }) => result.interval_mM && `${result.interval_mM.map((mM) => rounded(mM, 4)).join(" to ")} mM`],
  ["Detection limit", ({ result }) => result.lod_mM && `${rounded(result.lod_mM, 2)} mM`],
];

function heatReadout(share, measuring) {
  const meter = element("meter", { value: share, high: 0.8, optimum: 0 });
  return [`${Math.round(100 * share)}% of limit`, meter, element("small", {}, measuring ? "" : "when the run ended")];
}

function lockReadout({ state, error_hz, std_error_hz, trim_hz, trim_range_hz, regulator }) {
  const share = Math.abs(trim_hz) / trim_range_hz;
  return [
    state === "locked" ? `Locked, ${error_hz.toFixed(1)} ± ${std_error_hz.toFixed(1)} Hz` : state === "lost" ? "Lost" : "Searching",
    element("meter", { value: share, high: 0.8, optimum: 0 }),
    element("small", {}, `trim ${trim_hz.toFixed(0)} Hz, by ${regulator}`),
  ];
}

function showState(name, tone) {
  say("state", name, `badge ${tone}`);
  document.title = `${name} · spincount`;
}

function showResult({ status: { state, result }, live, advice, components, findings, problem }) {
  const measuring = state === "measuring";
  showState(...STATES[state]);
  say("problem", problem && `Fault: ${problem}`);
  say("sample", result ? `${result.sample} by ${result.method}${live?.simulated ? " (simulated)" : ""}` : "Result");
  const blank = measuring ? "Getting ready…" : "No result yet";
  say("concentration", result ? concentrationOf(result) : blank, result?.valid ? "" : "doubted");
  say("analyte", result && analyteOf(result));
  // A run that died leaves its last running estimate, which no final check has passed.
  if (result && !measuring && (!result.valid || state === "fault")) say("verdict", "Not valid", "badge bad");
  else if (result && !measuring) say("verdict", "Valid", "badge good");
  else say("verdict", result && (result.valid ? "So far" : "Not valid so far"), `badge ${result?.valid ? "quiet" : "warn"}`);

  byId("progress").hidden = !measuring;
  if (live) byId("progress").value = live.progress;
  else byId("progress").removeAttribute("value");

  const readouts = READOUTS.flatMap(([name, read]) => {
    const shown = result && live && read({ state, result, live });
    return shown ? [element("div", {}, element("dt", {}, name), element("dd", {}, ...[shown].flat()))] : [];
  });
  byId("readouts").replaceChildren(...readouts);
  const flags = Object.entries(advice).map(([flag, text]) =>
    element("li", {}, element("b", { className: result.valid ? "warn" : "bad" }, `${flagName(flag)}: `), text),
  );
  byId("flags").replaceChildren(...flags);
  const entry = (name, texts) => [element("dt", {}, name), ...texts.map((text) => element("dd", {}, text))];
  byId("components").replaceChildren(...components.flatMap(([name, amount]) => entry(name, [amount])));
  byId("findings").replaceChildren(...Object.entries(findings).flatMap(([heading, lines]) => entry(heading, lines)));
}
