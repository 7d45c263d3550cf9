// Opens each address, each step of a run, and the tabs of the last run, and says what it found at every stop.
// It runs inside the page, since a round trip for each click and look costs far more than the page does.
async (addresses) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const stops = [];

  async function stop(isThere, marks) {
    while (!(isThere() && one("h1") && !one("[aria-busy]"))) await new Promise((wake) => setTimeout(wake, 5));
    const faults = all(".problem, .empty")
      .filter((each) => each.matches(".problem") || /be shown|Not found/.test(each.textContent))
      .map((each) => each.textContent);
    // What was withheld or is absent must be left out, or said in words.
    faults.push(...(one("main").innerText.match(/.*(\bundefined\b|\bNaN\b|\[object |\bto null\b).*/g) ?? []));
    const width = document.documentElement.scrollWidth;
    stops.push({ address: location.href, width, faults, step: null, tab: null, ...marks });
  }

  /** As a finger would: whatever covers the element gets the tap instead. */
  function tap(element) {
    element.scrollIntoView({ block: "center", inline: "center" });
    const { x, y, width, height } = element.getBoundingClientRect();
    if (!element.contains(document.elementFromPoint(x + width / 2, y + height / 2)))
      throw new Error(`${element.textContent || element.title} is covered at ${location.href}`);
    element.click();
  }

  await stop(() => true);
  for (const address of addresses) {
    const before = one(".page");
    history.pushState(null, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
    await stop(() => one(".page") !== before);
    for (const node of address.startsWith("/runs/") ? all(".node:not([data-step='(end)'])") : []) {
      const { step } = node.dataset;
      tap(node);
      await stop(() => one(".panel h2")?.textContent === step, { step });
      tap(one("[aria-label='Close the step']"));
    }
  }
  for (let at = 1; at < all("[role=tab]").length; at++) {
    const tab = () => all("[role=tab]")[at];
    tap(tab());
    await stop(() => tab().ariaSelected === "true", { tab: tab().firstChild.textContent });
  }
  return stops;
};
