// The page's own script, since a policy does not bind what a test driver evaluates.

globalThis.outcome = import(`/dist/${location.search.slice(1)}.js`)
  .then(({ init }) => init())
  .then(
    () => "started",
    ({ code, message }) => `${code}: ${message}`,
  );
