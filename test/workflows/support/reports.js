/** All that decides whether a report is right, in a form that a test can write out. Zeros and empty lists are left out. */
export function summary({ outcome, receipt: { counts, leftovers, decisions } }) {
  const lists = {
    leftovers: leftovers.map(({ object }) => object.name),
    decisions: decisions.map(({ action }) => action),
  };
  return {
    outcome,
    ...Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0)),
    ...Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0)),
  };
}

/** A run is this long after its first activity, so the workflow continues as new at every chance. */
const SHORT_RUNS = { eventsPerRun: 5 };

/** Runs a test twice with the same expectations. It gets the timing to start with, and returns its workflow. */
export function testAcrossRuns(name, body) {
  test.concurrent(name, async () => void (await body({})));
  test.concurrent(`${name}, across continue-as-new`, async () => {
    expect(await (await body(SHORT_RUNS)).hasContinued()).toBe(true);
  });
}

/** Every start comes later than this. */
export const TOO_LATE = { approveAfterMs: -1 };
export const QUICK_RECHECKS = { firstRecheckMs: 50, longestRecheckMs: 50 };
