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

/** `body` gets the timing to start its workflow with, and returns that workflow. */
export function testAcrossRuns(name, body) {
  test.concurrent(`${name}, across continue-as-new`, async () => {
    expect(await (await body(SHORT_RUNS)).hasContinued()).toBe(true);
  });
}

/** The same expectations hold within one run and across many. */
export function testBothWays(name, body) {
  test.concurrent(name, async () => void (await body({})));
  testAcrossRuns(name, body);
}

/** Every start comes later than this. */
export const TOO_LATE = { approveAfterMs: -1 };
export const QUICK_RECHECKS = { firstRecheckMs: 50, longestRecheckMs: 50 };
